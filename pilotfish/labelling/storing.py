"""Writing people's masks into a data set, with their records and the masks that they replace."""

import logging
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pilotfish.datasets.changes import change
from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.dataset import Dataset, Sample, open_dataset
from pilotfish.datasets.provenance import ANSWERS, MaskRecord, Provenance
from pilotfish.datasets.records import MODEL_LABELLED, SKIPPED, ids_text
from pilotfish.datasets.transaction import RECORDS, stage, transaction
from pilotfish.utils.files import fingerprint
from pilotfish.utils.wording import some_of

log = logging.getLogger(__name__)

HISTORY = Path(RECORDS, "history")


class LabelWriter:
    """Collects one change to a data set's labels. `editing` makes one, and commits it.

    Attributes:
        dataset: As it was before the change.
        records: Those of all masks, by image id, as they will be after it.
        history: Where the masks that it replaces are kept, within the data set.
    """

    def __init__(self, dataset: Dataset, staging: Path) -> None:
        self.dataset, self.staging = dataset, staging
        self.class_history = dataset.class_history.now(dataset.classes.names)
        self.records = dataset.current_provenance().masks
        self.skipped, self.tool_skips = set(dataset.skipped), set(dataset.provenance.skips)
        self.history = HISTORY / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        self._by_model = set(dataset.model_labelled)

    def write_mask(self, sample: Sample, png: bytes, record: MaskRecord) -> None:
        """Make a PNG the image's mask. The record takes its fingerprint."""
        if sample.labelled:
            kept = self.history / sample.mask.relative_to(sample.root)
            shutil.copy2(sample.mask, stage(self.staging, kept))
            self.keep_legend(self.history)
        path = stage(self.staging, sample.new_mask.relative_to(sample.root))
        path.write_bytes(png)
        self.records[sample.id] = replace(record, file=fingerprint(path))

    def keep_answer(self, sample: Sample, version: str, png: bytes) -> None:
        """Keep a mask that a person gave, so that it is known if it comes again."""
        stage(self.staging, Path(ANSWERS, sample.id, version)).write_bytes(png)

    def keep_legend(self, folder: Path) -> None:
        """Say what the ids and colours of the masks in a folder of the history mean."""
        for name in ("classes.txt", "labelmap.txt"):
            if (self.dataset.root / name).exists() and not (self.staging / folder / name).exists():
                shutil.copyfile(self.dataset.root / name, stage(self.staging, folder / name))

    def amend(self, sample: Sample, **changes: Any) -> None:
        """Replace fields in the record of a mask."""
        self.records[sample.id] = replace(self.records[sample.id], **changes)

    def vouch(self, sample: Sample) -> None:
        """A person stands behind this mask, so it is no longer model-labelled."""
        self._by_model.discard(sample.id)

    def finish(self) -> None:
        """Stage the records and lists that have changed."""
        dataset = self.dataset
        self._stage_ids(SKIPPED, self.skipped, dataset.skipped)
        self._stage_ids(MODEL_LABELLED, self._by_model, dataset.model_labelled)
        skips = tuple(sorted(self.tool_skips))
        provenance = replace(dataset.provenance, masks=self.records, skips=skips)
        if provenance != dataset.provenance:
            provenance.write(self.staging)
        if self.class_history != dataset.class_history:
            self.class_history.write(self.staging)

    def _stage_ids(self, name: str, ids: Collection[str], before: Collection[str]) -> None:
        if ids != before:
            stage(self.staging, name).write_text(ids_text(ids), encoding="utf-8")


@contextmanager
def editing(root: Path, what: str) -> Iterator[LabelWriter]:
    """One change to the labels at `root`, which is all or nothing and can be undone."""
    read_classes(root)  # so that nothing is written to a folder that is no data set
    with change(root, what) as staging:
        yield (writer := LabelWriter(open_dataset(root), staging))
        writer.finish()


def record_labels(dataset: Dataset) -> Dataset:
    """Note the classes and masks as they are, so that a class added later is known to be new."""
    # A data set on a read-only disk cannot gain a class either.
    with suppress(OSError), transaction(dataset.root) as staging:
        LabelWriter(open_dataset(dataset.root), staging).finish()
    history, provenance = ClassHistory.read(dataset.root), Provenance.read(dataset.root)
    if disputed := [image for image, record in provenance.masks.items() if record.rivals]:
        log.warning("Labellers disagree about %s. Those pixels are left out.", some_of(disputed))
    return replace(dataset, class_history=history, provenance=provenance)
