"""Deciding what an import's answers amount to for each image, and writing that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pilotfish.datasets.classes import Classes
from pilotfish.datasets.dataset import Sample
from pilotfish.datasets.provenance import PRELABELS, MaskRecord, Rival
from pilotfish.errors import InputError
from pilotfish.labelling.answers import Answer, Answers
from pilotfish.labelling.names import Names
from pilotfish.labelling.storing import LabelWriter

Outcome = Literal[
    "new", "replaced", "unchanged", "outdated", "unfinished", "untouched", "unanswered", "skipped"
]


@dataclass(frozen=True)
class Chosen:
    """The images that an option names: by their ids, or with `all`."""

    ids: frozenset[str]
    all: bool

    @classmethod
    def named(cls, given: Sequence[str], names: Names) -> "Chosen":
        return cls(frozenset(names.find(one).id for one in given if one != "all"), "all" in given)

    def __contains__(self, sample: Sample) -> bool:
        return self.all or sample.id in self.ids


class Resolver:
    """Resolves the answers about each image into one outcome.

    Args:
        classes: The data set's, with the aliases for this import.
        found: The answers about every image, as those in one export say much about each other.
        accepted: Images that a person finished, though they are not marked as done.
        preferred: Images for which this import overrules any other mask.
    """

    def __init__(
        self,
        writer: LabelWriter,
        names: Names,
        classes: Classes,
        found: Mapping[Sample, Answers],
        accepted: Chosen,
        preferred: Chosen,
    ) -> None:
        self._writer, self._names, self._classes, self._found = writer, names, classes, found
        self._accepted, self._preferred = accepted, preferred
        self._before = dict(writer.records)
        self.taken: dict[Sample, Answer] = {}
        self._marking: set[str] = set()  # the exports in which people mark what is done
        self._drawn: dict[str, set[int]] = defaultdict(set)
        self._continues: dict[str, set[str]] = defaultdict(set)  # the exports that each repeats
        for sample, answers in found.items():
            for one in answers.masks:
                export = one.annotation.export
                self._drawn[export].update(one.class_ids)
                if one.done and not one.annotation.submitted:
                    self._marking.add(export)
                sent = (sample.root / PRELABELS / sample.id / one.version).exists()
                if one.standing == "stored" and len(one.class_ids) > 1 and not sent:
                    self._continues[export].update(self._before[sample.id].sources[:1])

    def resolve(self, sample: Sample) -> Outcome:
        """New work counts first, then a skip, then a pre-label or empty frame that is accepted."""
        answers = self._found[sample]
        by_person = bool(answers.stored and answers.stored.by_person)
        if by_person and (preferred := self._overruling(sample)):
            return self._take(sample, [self._only(sample, preferred)], overrule=True)
        fresh = [one for one in answers.masks if one.standing not in ("stored", "earlier")]
        finished = [one for one in fresh if self._is_finished(one)]
        if not finished and not (answers.skipped and not by_person):
            # Accepting everything must not wipe out what somebody has drawn since the export.
            named = sample.id in self._accepted.ids
            finished = [
                one
                for one in fresh
                if named or (self._accepted.all and (_is_work(one) or not by_person))
            ]
            best = max(finished, key=lambda one: (_is_work(one), len(one.class_ids)), default=None)
            finished = [best] if best else []
        current = [one for one in finished if not (by_person and self._is_older(sample, one))]
        for one in answers.masks:
            if one.standing == "stored":
                self._confirm(sample, one)
        if current:
            return self._take(sample, current)
        if answers.skipped and not by_person:
            return self._skip(sample)
        standings = {one.standing for one in answers.masks}
        if finished or standings == {"earlier"}:
            return "outdated"
        if any(map(_is_work, fresh)):
            return "unfinished"
        if "stored" in standings:
            return "unchanged"
        return "untouched" if standings else "unanswered"

    def _is_finished(self, answer: Answer) -> bool:
        """Where nobody marked anything as done, work that is plainly a person's own counts."""
        annotation = answer.annotation
        if answer.done or (annotation.submitted and _is_work(answer)):
            return True
        return answer.standing == "own" and annotation.export not in self._marking

    def _overruling(self, sample: Sample) -> list[Answer]:
        """The answers that settle which of several people's masks holds."""
        masks, record = self._found[sample].masks, self._before[sample.id]
        if sample in self._preferred:
            return [m for m in masks if m.standing in ("stored", "earlier") or self._is_finished(m)]
        rivals = {rival.version for rival in record.rivals}
        in_dispute = (
            m for m in masks if rivals and (m.standing == "stored" or m.version in rivals)
        )
        return [one for one in in_dispute if one.annotation.ground_truth]

    def _is_related(self, sample: Sample, answer: Answer) -> bool:
        """Whether the answer comes from the same person or project as the stored mask."""
        record, annotation = self._before[sample.id], answer.annotation
        if record.labeller and annotation.labeller:
            return record.labeller == annotation.labeller
        related = {annotation.export, *self._continues[annotation.export]}
        return not related.isdisjoint(record.sources)

    def _is_older(self, sample: Sample, answer: Answer) -> bool:
        older = answer.annotation.made_s < self._before[sample.id].made_s
        return older and self._is_related(sample, answer) and sample.id not in self._accepted.ids

    def _take(self, sample: Sample, answers: list[Answer], overrule: bool = False) -> Outcome:
        """Store the last answer. Other people's masks that contradict it become its rivals."""
        writer, stored = self._writer, self._found[sample].stored
        distinct = list({one.version: one for one in answers}.values())
        if not all(one.annotation.labeller for one in distinct):
            distinct = [self._only(sample, distinct)]
        *others, answer = sorted(distinct, key=lambda one: one.annotation.made_s)
        annotation = answer.annotation
        writer.vouch(sample)
        self.taken[sample] = answer
        if answer.standing == "stored":
            writer.amend(sample, rivals=())
            return "unchanged"
        rivals = [Rival(one.version, one.annotation.labeller) for one in others]
        if stored and stored.by_person and not (overrule or annotation.ground_truth):
            record = self._before[sample.id]
            if self._is_related(sample, answer):
                rivals += record.rivals
            elif record.sources and self._names.sent_mask(sample) != record.file:
                rivals += [one for one in record.rivals if one.by != annotation.labeller]
                if answer.conflict:
                    rivals.append(Rival(stored.version, record.by))
                    writer.keep_answer(sample, stored.version, stored.png)
        for one in distinct:
            writer.keep_answer(sample, one.version, one.png)
        # Copies of one project go to several people, so after that a common past proves nothing.
        past = () if self._names.sent_mask(sample) else sorted(self._continues[annotation.export])
        unknown, source = self._unknown(sample, answer), (annotation.export, *past)
        record = MaskRecord("", unknown, source, annotation.labeller, annotation.made_s)
        if stored and stored.version == answer.version:  # a model's mask that a person found right
            writer.records[sample.id] = replace(record, file=self._before[sample.id].file)
            return "unchanged"
        writer.write_mask(sample, answer.png, replace(record, rivals=tuple(rivals)))
        writer.skipped.discard(sample.id)
        return "replaced" if sample.labelled else "new"

    def _only(self, sample: Sample, answers: list[Answer]) -> Answer:
        if other := next((one for one in answers if one.version != answers[0].version), None):
            raise InputError(
                f"{sample.id} has different masks in {answers[0].annotation.origin} and "
                f"{other.annotation.origin}. Remove one, or import them in turn."
            )
        return answers[0]

    def _confirm(self, sample: Sample, answer: Answer) -> None:
        """The stored mask has come again. Only a person's word says that it was looked at anew."""
        sources = self._writer.records[sample.id].sources
        if sources and answer.annotation.export not in sources:
            self._writer.amend(sample, sources=(*sources, answer.annotation.export))
        if sample.id in self._accepted.ids:
            self._writer.amend(sample, unknown=())

    def _skip(self, sample: Sample) -> Outcome:
        writer = self._writer
        if sample.id in writer.tool_skips - writer.skipped:  # somebody has brought it back since
            return "outdated"
        writer.skipped.add(sample.id)
        writer.tool_skips.add(sample.id)
        return "skipped"

    def _unknown(self, sample: Sample, answer: Answer) -> tuple[int, ...]:
        """The classes that came too late for the answer's maker to be offered them."""
        classes, annotation = self._classes, answer.annotation
        if (sent := self._names.sent_classes(sample)) is not None:
            late = set(range(len(classes))) - set(map(classes.find, sent))
        else:
            late = set(self._before[sample.id].unknown if sample.labelled else ())
        if annotation.offered is not None:
            late |= set(self._writer.class_history.added)
            late -= set(map(classes.find, annotation.offered))
        return tuple(sorted(late - self._drawn[annotation.export] - {classes.background}))


def _is_work(answer: Answer) -> bool:
    return answer.standing in ("retouched", "own")
