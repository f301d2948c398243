"""Taking people's masks into a data set: all or nothing, repeatable, and keeping old masks."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pilotfish.annotations.base import Annotation
from pilotfish.annotations.exports import Exports
from pilotfish.datasets.classes import IGNORE, Classes, UnknownClassError
from pilotfish.datasets.dataset import Sample
from pilotfish.datasets.masks import MASK_SUFFIXES
from pilotfish.datasets.provenance import MaskRecord
from pilotfish.errors import InputError
from pilotfish.labelling.answers import Answer, AnswerReader, Answers
from pilotfish.labelling.names import Names
from pilotfish.labelling.resolving import Chosen, Outcome, Resolver
from pilotfish.labelling.storing import editing
from pilotfish.utils.progress import progress
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import listing, some_of

_Groups = dict[Sample, list[Annotation]]


@dataclass(frozen=True)
class ImportReport:
    """What an import did.

    Attributes:
        outcomes: The samples for each outcome.
        withheld: Labelled images that stay out of training, as neighbours of held-out ones.
        problems: Why other annotations were left out.
        history: Where replaced masks were kept.
        unpainted: The first class, if nobody drew it and it looks meant for all that is not drawn.
        records: Those of the images in the import that have a mask, such as who disagrees with it.
        classes: The data set's.
    """

    outcomes: dict[Outcome, list[Sample]]
    withheld: list[Sample]
    problems: list[str]
    history: Path
    unpainted: str | None
    records: dict[Sample, MaskRecord]
    classes: Classes


def import_labels(
    exports: Sequence[Path],
    root: Path,
    *,
    rename: Mapping[str, str] | None = None,
    accept: Sequence[str] = (),
    prefer: Sequence[str] = (),
    skip: Sequence[str] = (),
    partial: bool = False,
) -> ImportReport:
    """Write the masks of some exports to the data set at `root`.

    Args:
        exports: Files, folders or zip archives.
        root: The data set.
        rename: The class to use for a name in the export.
        accept: Images that a person has finished, though they are not marked as done, or `all`.
        prefer: Images for which these exports overrule any other mask, or `all`.
        skip: Images that are unusable.
        partial: Import what is sound even if other annotations are not.
    """
    what = f"importing {some_of([path.name for path in exports])}" if exports else "skipping images"
    with editing(root, what) as writer, TemporaryDirectory(prefix="pilotfish-") as scratch:
        dataset, reader, rename = writer.dataset, Exports(Path(scratch)), rename or {}
        aliases = dict(zip(rename, dataset.classes.ids(rename.values(), "--rename"), strict=True))
        classes = replace(dataset.classes, aliases=dataset.classes.aliases | aliases)
        names = Names(dataset)
        accepted, preferred = Chosen.named(accept, names), Chosen.named(prefer, names)
        outcomes: dict[Outcome, list[Sample]] = defaultdict(list)
        outcomes["skipped"] = list(dict.fromkeys(map(names.find, skip)))
        writer.skipped.update(sample.id for sample in outcomes["skipped"])
        groups, errors = _group([one for path in exports for one in reader.read(path)], names)
        wanted = {s: groups[s] for s in groups if s not in outcomes["skipped"]}
        found = {}
        for sample, answers in _read_all(AnswerReader(dataset, classes), wanted):
            if isinstance(answers, InputError):
                errors.append(answers)
            else:
                found[sample] = answers
        resolver = Resolver(writer, names, classes, found, accepted, preferred)
        for sample in found:
            try:
                outcomes[resolver.resolve(sample)].append(sample)
            except InputError as error:
                errors.append(error)
        drawn = [set(one.class_ids) for one in resolver.taken.values()]
        drawn += [set(m.class_ids) for s in outcomes["unchanged"] for m in found[s].masks]
        if set().union(*drawn) == {0, IGNORE}:
            unchecked = {s: one for s, one in resolver.taken.items() if s not in accepted}
            _refuse_black_and_white(unchecked, dataset.classes)
        problems = [reader.shown(problem) for problem in _describe(errors)]
        if problems and not partial:
            raise InputError(
                f"Nothing was imported.\n{listing(problems)}\n"
                "Correct this and import again, or add --partial to import only the rest."
            )
    pool = {s.name: s for s in outcomes["new"] + outcomes["replaced"] if s.split == "train"}
    return ImportReport(
        outcomes,
        [pool[name] for name in sorted(dataset.hold_out.covered(pool))],
        problems,
        root / writer.history,
        _unpainted(drawn, dataset.classes),
        {sample: writer.records[sample.id] for sample in found if sample.id in writer.records},
        dataset.classes,
    )


def _group(annotations: Iterable[Annotation], names: Names) -> tuple[_Groups, list[InputError]]:
    """The annotations of each image, and an error for each answer that belongs to none."""
    groups, errors = defaultdict(list), []
    for annotation in annotations:
        try:
            groups[names.find(annotation.name)].append(annotation)
        except InputError as error:
            if annotation.draw or annotation.skipped:
                errors.append(error)
    return groups, errors


def _read_all(
    reader: AnswerReader, groups: _Groups
) -> Iterator[tuple[Sample, Answers | InputError]]:
    def attempt(sample: Sample) -> tuple[Sample, Answers | InputError]:
        try:
            return sample, reader.read(sample, groups[sample])
        except InputError as error:
            return sample, error.with_traceback(None)

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        yield from progress(pool.map(attempt, groups), "Importing", len(groups))
    finally:
        pool.shutdown(cancel_futures=True)


def _refuse_black_and_white(taken: dict[Sample, Answer], classes: Classes) -> None:
    """In pictures that hold only 0 and 255, white may well have been meant as a class."""
    suspects = [
        sample
        for sample, one in taken.items()
        if one.class_ids == (0, IGNORE)
        and one.annotation.deliberate
        and one.annotation.origin.lower().endswith(MASK_SUFFIXES)
    ]
    if suspects and (len(classes) == 2 or classes.background == 0):
        raise InputError(
            f"Nothing was imported. The masks, such as that of {suspects[0].id}, hold only 0 and "
            "255, and 255 means ignore. If white is a class, put a labelmap.txt beside them with "
            f"the lines {classes.names[0]}:0,0,0:: and {classes.names[-1]}:255,255,255::. If not, "
            "add --accept all."
        )


def _unpainted(drawn: list[set[int]], classes: Classes) -> str | None:
    undrawn = drawn and all(IGNORE in ids and 0 not in ids for ids in drawn)
    return classes.names[0] if undrawn and classes.background == IGNORE else None


def _describe(errors: Iterable[InputError]) -> list[str]:
    """The errors as messages, with each unknown class named once."""
    unknown, others = defaultdict(list), []
    for error in errors:
        if isinstance(error, UnknownClassError):
            for name in error.names:
                unknown[name].append(error.where)
        else:
            others.append(str(error))
    return [
        f"Unknown class {name!r} in {len(places)} image(s), first in {places[0]}. Add it to the "
        f"end of classes.txt, or give --rename {quoted(f'{name}=CLASS')}."
        for name, places in unknown.items()
    ] + list(dict.fromkeys(others))
