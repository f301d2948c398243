"""Adaptive step size: the mask tracker runs only as often as optical flow needs correcting.

Flow carries a mask to the next step, where the tracker's answer checks it. If they agree, flow
fills the frames between and the next step is longer. If not, as when an animal turns, crosses
another or fades, the step is halved and taken again, down to single frames.
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby

import torch

from pilotfish.geometry import Patch
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source, read_frame
from pilotfish.models.foundation import FoundationModels
from pilotfish.tracking.flow import FlowChain
from pilotfish.tracking.mask_trackers import MaskTracker
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.tracks import Track, TrackSet

STRIDES = 1, 2, 3, 4, 6, 10, 15, 30, 60  # they share multiples, so that animals share a batch
_GROWTH = (0.01, 3.4), (0.03, 2), (0.07, 1), (0.14, 0.7)  # of the step, up to each misfit
_FEW = 2  # beyond this many animals, the longest step grows in proportion, up to fourfold
GROUP = 6  # beyond this many animals, speed counts for more than the last detail
_UNSEEN_STEP_S = 0.2
_CROWDED_STEP_S = 0.2  # what does for a single frame where animals of a group cross
_HELD_BYTES = 200_000_000


@dataclass(frozen=True)
class Sample:
    """An animal in a frame. `memory` is the tracker's, or None if the mask is interpolated."""

    frame: Frame
    patch: Patch
    memory: TrackMemory | None = None


@dataclass(frozen=True)
class _Leg:
    """One animal over one step. `growth` is how much longer the next can be than `frames`."""

    memory: TrackMemory
    samples: list[Sample]
    frames: int
    growth: float
    repeated: bool = False


class Pacer:
    """Steps each track that it `follows` at its own rate, and holds the frames since."""

    def __init__(
        self,
        models: FoundationModels,
        tracker: MaskTracker,
        follows: Callable[[Track], bool] = lambda _: True,
    ) -> None:
        self.models, self.tracker, self._follows = models, tracker, follows
        self.longest_step_s: float = getattr(tracker, "longest_step_s", 0)
        self._frames: list[Frame] = []
        self._chains: dict[int, FlowChain] = {}  # those under way, by the id of their memory
        # One animal's flow is too small to share among cores, so they take an animal each.
        self._threads = ThreadPoolExecutor(torch.get_num_threads(), "pilotfish-flow")

    def advance(self, tracks: TrackSet, source: Source, frame: Frame) -> bool:
        """Take in the next frame, and return whether it starts a shot, which ends every track."""
        if not self._frames and tracks.active():  # after a restart
            self._frames.append(read_frame(source, frame.index - 1))
        if cut := tracks.cuts.is_cut(frame):
            self.catch_up(tracks)
            tracks.end_shot()
        followed = self._followed(tracks)
        oldest = min((track.stepped for track in followed), default=frame.index)
        self._frames = [*(held for held in self._frames if held.index >= oldest), frame]
        for track in followed:
            if track.first_frame == track.stepped == frame.index - 1:
                track.stride = self._first_stride(self._frames, len(followed))
        due = [track for track in followed if (frame.index + 1) % track.stride == 0]
        self.catch_up(tracks, [t for t in due if frame.index - t.stepped > t.stride // 3])
        return cut

    def catch_up(self, tracks: TrackSet, chosen: Iterable[Track] | None = None) -> None:
        """Step the chosen tracks, or else all, to the newest frame."""
        chosen = self._followed(tracks) if chosen is None else chosen
        behind = [track for track in chosen if track.stepped < self._frames[-1].index]
        behind.sort(key=lambda track: track.stepped)
        for _, group in groupby(behind, lambda track: track.stepped):
            self._step(tracks, list(group))
        held = {id(memory) for _, memory in tracks.active()}
        self._chains = {key: chain for key, chain in self._chains.items() if key in held}

    def bodies(self, tracks: TrackSet) -> dict[int, Patch]:
        """By key, the newest frame's mask of each animal in view. Flow spares them a step."""
        pairs = [(t, m) for t, m in tracks.active() if t.last_frame == t.stepped]
        guides = self._threads.map(lambda pair: self._guide(*pair), pairs)
        return {
            t.key: one.body(self._frames[-1]) for (t, _), one in zip(pairs, guides, strict=True)
        }

    def backwards(
        self,
        source: Source,
        frames: range,
        memory: TrackMemory,
        stops: Container[int] = (),
        animals: int = 1,
    ) -> Iterator[Sample]:
        """From the frame after `frames`, go back until the animal is lost. `stops` get a step.

        It is one of so many `animals`, which share the steps.
        """
        held, stride = list[Frame](), 0
        for frame in source.frames_reversed(range(frames.start, frames.stop + 1)) if frames else ():
            held.append(frame)
            if len(held) < 2:
                continue
            stride = stride or self._first_stride(held, animals)
            due = len(held) > stride or frame.index in stops or frame.index == frames.start
            if due:
                (leg,) = self._follow(held, [memory], [])
                yield from leg.samples
                if (memory := leg.memory).lost(frame):
                    return
                held, stride = [frame], self._next_stride(leg, stride, held, animals)

    def _followed(self, tracks: TrackSet) -> list[Track]:
        return [track for track, _ in tracks.active() if self._follows(track)]

    def _since(self, track: Track) -> list[Frame]:
        return self._frames[track.stepped - self._frames[0].index :]

    def _guide(self, track: Track, memory: TrackMemory) -> TrackMemory:
        """A track's memory with its mask carried to the newest frame, if flow can do that."""
        frames = self._since(track) if self._follows(track) else []
        if len(frames) < 2 or not self._flows(memory, frames):
            return memory
        self._chains[id(memory)] = chain = self._chain(memory, frames)
        return chain.guide()

    def _flows(self, memory: TrackMemory, frames: Sequence[Frame]) -> bool:
        return bool(self.longest_step_s) and memory.seen_s == frames[0].time_s

    def _chain(self, memory: TrackMemory, frames: Sequence[Frame]) -> FlowChain:
        chain = self._chains.pop(id(memory), None)
        return (
            chain.extend(frames)
            if chain and chain.leads_into(frames)
            else FlowChain(memory, frames)
        )

    def _step(self, tracks: TrackSet, group: Sequence[Track]) -> None:
        """Step tracks whose last step was in the same frame."""
        own, frames, active = {track.key for track in group}, self._since(group[0]), tracks.active()
        batch = [(track, memory) for track, memory in active if track.key in own]
        rooms = [memory.room(frames[-1]) for _, memory in batch]
        others = [
            self._guide(track, memory) if any(map(memory.room(frames[-1]).iou, rooms)) else memory
            for track, memory in active
            if track.key not in own
        ]
        legs = self._follow(frames, [memory for _, memory in batch], others)
        for (track, _), leg in zip(batch, legs, strict=True):
            track.memory, track.stepped = leg.memory, frames[-1].index
            track.stride = self._next_stride(leg, track.stride, frames, len(active))
            for one in leg.samples:
                tracks.note(track, one.frame, one.patch, interpolated=not one.memory)
            if leg.memory.lost(frames[-1]):
                tracks.end(track)

    def _follow(
        self, frames: Sequence[Frame], memories: list[TrackMemory], others: list[TrackMemory]
    ) -> list[_Leg]:
        """Go from the first of the frames to the last, in one step where that will do."""
        last, steps = frames[-1], len(frames) - 1
        everyone = [*memories, *others]
        seen = [i for i, one in enumerate(memories) if self._flows(one, frames)]
        # Flow cannot tell which of two passes over the other, so those go frame by frame.
        brief = len(everyone) > GROUP and abs(last.time_s - frames[0].time_s) < _CROWDED_STEP_S
        crossing = [
            i for i in seen if not brief and any(memories[i].crosses(one, last) for one in everyone)
        ]
        flowing, waiting = [i for i in seen if i not in crossing], crossing if steps > 1 else []
        guided = {index: one for index, one in enumerate(memories) if index not in waiting}
        chains = dict(
            zip(
                flowing,
                self._threads.map(lambda i: self._chain(memories[i], frames), flowing),
                strict=True,
            )
        )
        guided |= {index: chain.guide() for index, chain in chains.items()}
        beside = [*others, *(memories[index] for index in waiting)]
        answers = self.tracker.step(self.models, last, list(guided.values()), beside)
        made = self._threads.map(
            lambda i, answer: _leg(frames, memories[i], chains.get(i), answer), guided, answers
        )
        legs = {index: leg for index, leg in zip(guided, made, strict=True) if leg}
        if failed := [index for index in range(len(memories)) if index not in legs]:
            others = [*others, *(guided[index] for index in legs)]
            halved = self._halved(frames, [memories[index] for index in failed], others)
            legs |= zip(failed, halved, strict=True)
        return [legs[index] for index in range(len(memories))]

    def _halved(
        self, frames: Sequence[Frame], memories: list[TrackMemory], others: list[TrackMemory]
    ) -> list[_Leg]:
        middle = len(frames) // 2
        legs = self._follow(frames[: middle + 1], memories, others)
        going = [index for index, leg in enumerate(legs) if not leg.memory.lost(frames[middle])]
        seconds = self._follow(frames[middle:], [legs[index].memory for index in going], others)
        for index, second in zip(going, seconds, strict=True):
            samples = legs[index].samples + second.samples
            legs[index] = replace(
                second, samples=samples, growth=min(second.growth, 1), repeated=True
            )
        return legs

    def _first_stride(self, frames: Sequence[Frame], animals: int) -> int:
        """A single frame shows an animal's speed. In a group that would cost too much."""
        first_s = 2.01 * self.longest_step_s if animals > GROUP else 0
        return _stride(first_s * _rate_hz(frames), frames[-1])

    def _next_stride(self, leg: _Leg, stride: int, frames: Sequence[Frame], animals: int) -> int:
        """In frames. A step that was cut short, as by a search, is no reason for shorter ones."""
        last = frames[-1]
        wanted = leg.frames * leg.growth
        wanted = wanted if leg.repeated or leg.growth < 1 else max(wanted, stride)
        longest_s = self.longest_step_s * min(max(animals / _FEW, 1), 4)
        if leg.memory.seen_s != last.time_s:
            longest_s = min(longest_s, _UNSEEN_STEP_S)
        return _stride(min(wanted, 1.01 * longest_s * _rate_hz(frames)), last)


def _stride(most: float, frame: Frame) -> int:
    """The longest of up to `most` frames, if so many can be held."""
    return max((one for one in STRIDES if one <= min(most, _HELD_BYTES / frame.nbytes)), default=1)


def _rate_hz(frames: Sequence[Frame]) -> float:
    return (len(frames) - 1) / abs(frames[-1].time_s - frames[0].time_s)


def _leg(
    frames: Sequence[Frame], memory: TrackMemory, chain: FlowChain | None, answer: TrackMemory
) -> _Leg | None:
    """A step with the frames between filled in, or None if it must be taken in shorter ones."""
    last, steps = frames[-1], len(frames) - 1
    if answer.seen_s != last.time_s:
        return None if chain and steps > 1 else _Leg(memory, [], steps, 1 if chain else 2)
    misfit = chain.end_at(answer.patch) if chain else math.inf
    growth = next((factor for bound, factor in _GROWTH if misfit < bound), None)
    if steps > 1 and not growth:
        return None
    filled = zip(frames[1:], chain.between() if chain and steps > 1 else [], strict=False)
    samples = [Sample(frame, patch) for frame, patch in filled if patch.area]
    return _Leg(answer, [*samples, Sample(last, answer.patch, answer)], steps, growth or 0)
