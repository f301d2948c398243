"""What every predict job does with its sources: share them out, and go on past a broken one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningDataModule

from pilotfish.errors import InputError, spelled
from pilotfish.media.sources import Source, limit_sources, share_out
from pilotfish.runs.base import DEMO_FOLDER
from pilotfish.utils.ranks import on_each_rank, on_rank_zero, rank, rank_count
from pilotfish.utils.wording import counted, listing, some_of

log = logging.getLogger(__name__)


class FootageData(LightningDataModule):
    """Videos and photos, of which each rank takes whole ones.

    Attributes:
        sources: All of them.
        pending: Those that this rank has yet to do.
        skipped: The names of those that have nothing to do, and get no results.
        checkpoint_digest: Identifies the trained model that results come from, if there is one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[Source] = []
        self.pending: list[Source] = []
        self.skipped: list[str] = []
        self.checkpoint_digest = ""
        self.failures: dict[str, str] = {}

    @property
    def run(self) -> Path:
        """The run folder."""
        assert self.trainer is not None
        return Path(self.trainer.default_root_dir)

    def take(self, sources: list[Source], start_s: float, stop_s: float | None) -> None:
        """Set the `sources`, each limited to a range of time."""
        self.sources = limit_sources(sources, start_s, stop_s)
        self.skipped = [source.name for source in self.sources if source.ends_before_start]
        if self.skipped:
            log.warning(spelled("These end before --data.start_s: %s"), some_of(self.skipped))

    def plan(self, unfinished: Callable[[], list[Source]]) -> None:
        """Have rank 0 find the sources that are left to do, and take this rank's share."""
        self._check_apart()
        shares = on_rank_zero(
            lambda: share_out([s for s in unfinished() if s.name not in self.skipped], rank_count())
        )
        self.pending, total = shares[rank()], len(self.sources) - len(self.skipped)
        if (left := sum(map(len, shares))) < total:
            state = "Continuing this run" if left else "This run is complete"
            log.info("%s: %d of %s done.", state, total - left, counted(total, "source"))

    @contextmanager
    def reading(self, source: Source) -> Iterator[None]:
        """Bad input in the block ends this source only."""
        try:
            yield
        except InputError as error:
            self.fail(source, error)

    def fail(self, source: Source, error: InputError) -> None:
        """Give up on one source, so that the others can be finished."""
        if source.name not in self.failures:
            log.warning("Skipping %s.", source.name)
            named = source.path.name in str(error)
            self.failures[source.name] = str(error) if named else f"{source.name}: {error}"

    def raise_failures(self) -> None:
        """On rank 0, name the sources that any rank gave up on."""
        causes = [cause for own in on_each_rank(lambda: self.failures) for cause in own.values()]
        if causes and rank() == 0:
            share = f"{len(causes)} of {counted(len(self.sources), 'source')}"
            raise InputError(f"{share} could not be finished:\n{listing(causes, 100)}")

    def _check_apart(self) -> None:
        """Results would overwrite footage in a run folder, and later listings would skip it."""
        run = self.run.resolve()
        for path in (source.path.resolve() for source in self.sources):
            if path.is_relative_to(run) and not path.is_relative_to(run / DEMO_FOLDER):
                raise InputError(
                    f"--output {self.run} holds footage, such as {path.name}. Give the results a "
                    f"folder of their own, such as {self.run / 'results'}."
                )

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # the models move the pixels that they look at
