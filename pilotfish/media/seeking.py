"""Frames in any order, as a player asks for them, without decoding from a key frame each time."""

import threading
from collections import OrderedDict
from collections.abc import Iterator

from pilotfish.errors import InputError
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source

_HELD_BYTES = 300_000_000
_NEAR_FRAMES = 20  # up to which decoding on is quicker than seeking


class Seeker:
    """Keeps its decoder open, and the last frames that it gave. Threads take turns."""

    def __init__(self) -> None:
        self._held: OrderedDict[tuple[Source, int], Frame] = OrderedDict()
        self._cursor: tuple[Source, int, Iterator[Frame]] | None = None
        self._lock = threading.Lock()

    def frame(self, source: Source, index: int) -> Frame:
        with self._lock:
            if (source, index) not in self._held:
                self._decode(source, index)
            self._held.move_to_end((source, index))
            return self._held[source, index]

    def _decode(self, source: Source, index: int) -> None:
        if index not in range(count := source.reader.frame_count):
            raise InputError(f"{source.name} has no frame {index}. Give 0 to {count - 1}.")
        cursor, self._cursor = self._cursor, None  # one that fails is not used again
        near = _NEAR_FRAMES if source.kind == "video" else 0
        if cursor and cursor[0] == source and 0 <= index - cursor[1] <= near:
            frames = cursor[2]
        else:
            del cursor  # whose thread would go on decoding
            going_back = (source, index + 1) in self._held
            frames = source.reader.frames(max(index - near * going_back, 0))
        for frame in frames:
            self._held[source, frame.index] = frame
            while len(self._held) > 1 and sum(f.nbytes for f in self._held.values()) > _HELD_BYTES:
                self._held.popitem(last=False)
            if frame.index == index:
                break
        self._cursor = source, index + 1, frames
