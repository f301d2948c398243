"""A run's open questions about points, and their answers. It needs neither torch nor the lock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import SPLITS
from pilotfish.datasets.ignored import is_ignored, read_regions
from pilotfish.datasets.points import Point, PointStore, point_id, split_point_id
from pilotfish.datasets.records import SKIPPED, read_ids
from pilotfish.errors import InputError
from pilotfish.media.images import image_size
from pilotfish.runs.active_learning import POOL_FILE, ActiveLearningRun, PoolState, Query

_POOL_FOR_EACH_HELD_OUT = 2


@dataclass(frozen=True)
class Question:
    """What is at column `x` and row `y` of the upright picture at `path`, the sample `image`?"""

    image: str
    path: Path
    x: int
    y: int
    reason: str

    @property
    def id(self) -> str:
        return point_id(self.image, self.x, self.y)


@dataclass(frozen=True)
class Tally:
    """How far a run's answers have come.

    Attributes:
        answered: Answers that count towards `budget`. Volunteered points are free.
        open: The questions that are ready.
        since_training: Points that the model has not seen.
        due: Whether it is time to run `fit` again.
    """

    answered: int
    budget: int
    open: int
    since_training: int
    due: bool


def queue(state: PoolState, answered: Iterable[str]) -> list[Query]:
    """The open questions within the budget, best first, with held-out points among them."""
    if state.unit != "points" or state.simulation or not state.selections:
        return []
    done = state.asked.intersection(answered)
    chosen = (one for selection in state.selections for one in selection.chosen)
    held_out = [one for one in chosen if one.weight and one.id not in done]
    pool = (one for one in state.selections[-1].chosen if not (one.weight or one.id in done))
    mixed = chain.from_iterable(zip_longest(*[pool] * _POOL_FOR_EACH_HELD_OUT, held_out))
    return list(islice(filter(None, mixed), max(state.budget - len(done), 0)))


class Questions:
    """Asks and answers for one run, also while `fit` works in it. Keep it between calls.

    Every call sees the run and the data set as they are now. A run has three rounds' worth of
    questions ready, so run `fit` again in the background when `tally().due`: it trains on the
    answers, and replaces the questions that are left with better ones. In a run whose unit is
    images there are no questions, but points can be volunteered.
    """

    def __init__(self, run: Path | str) -> None:
        self.run = ActiveLearningRun.open(run)
        self._stamp: tuple[int, int] | None = None
        self._first: list[Question] = []
        self._look()

    def open(self, count: int | None = None) -> list[Question]:
        """The next questions, best first. By default all."""
        return list(islice(self._open(), count))

    def answer(self, question: str, label: str | None) -> Point:
        """Store the name of a class for a `Question.id`. None is "cannot tell"."""
        return self.volunteer(*split_point_id(question), label)

    def volunteer(self, image: str, x: int, y: int, label: str | None) -> Point:
        """Store an answer about any pixel of any sample. It is on disk when this returns."""
        state = self._look()
        width, height = image_size(path := self.path_of(image))
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"The point {x},{y} lies outside {path}, which is {width}x{height}.")
        classes = read_classes(self.root)
        number = IGNORE if label is None else classes.ids([label], "The answer")[0]
        name = None if number == IGNORE else classes.names[number]
        origin = "asked" if point_id(image, x, y) in self._asked else "volunteered"
        if state.simulation:
            raise InputError(f"{self.run.folder} is a simulation, which takes no answers.")
        self.store.add([point := Point(image, int(x), int(y), name, origin)])  # type: ignore[arg-type]
        return point

    def undo(self, point: str | None = None) -> Question | None:
        """Withdraw the last answer, or that about a point. If it was asked for, it is next."""
        if (undone := self.store.undo(point)) is None:
            return None
        question = self._question(self._asked.get(undone.id) or Query(undone.id, "Undone."))
        if undone.origin == "asked":
            self.put_first([question])
        return question

    def put_first(self, questions: Iterable[Question]) -> None:
        """Have this object ask these next, such as those of `more_like_this`."""
        self._first = [*questions, *self._first]

    def tally(self) -> Tally:
        """The counts for a progress bar, and whether to train."""
        state, points = self._look(), self.store.points()
        left = len(queue(state, points)) if self.open(1) else 0
        new = abs(len(points) - (state.rounds[-1].points_seen if state.rounds else 0))
        due = new > 0 and (new >= state.round_size or not left) and state.unit == "points"
        return Tally(len(self._asked.keys() & points.keys()), state.budget, left, new, due)

    def has_image(self, image: str) -> bool:
        """Whether a sample's id has a file."""
        return self._file(image) is not None

    def path_of(self, image: str) -> Path:
        """The file of a sample's id."""
        if (path := self._file(image)) is None:
            raise InputError(f"{image} is not an image of {self.root}, such as train/a.jpg.")
        return path

    def _file(self, image: str) -> Path | None:
        split, _, name = image.partition("/")
        inside = split in SPLITS and not {"", ".", ".."} & {*name.replace("\\", "/").split("/")}
        return path if inside and (path := self.root / split / "images" / name).is_file() else None

    def _open(self) -> Iterator[Question]:
        state, points = self._look(), self.store.points()
        skipped, seen = read_ids(self.root / SKIPPED), set(points)
        regions = read_regions(self.root)
        for one in chain(self._first, map(self._question, queue(state, points))):
            if one.id not in seen and one.image not in skipped and one.path.exists():
                seen.add(one.id)
                if not is_ignored(regions, one.image.partition("/")[2], one.path, one.x, one.y):
                    yield one

    def _question(self, query: Query) -> Question:
        image, x, y = split_point_id(query.id)
        return Question(image, self.root / image.replace("/", "/images/", 1), x, y, query.reason)

    def _look(self) -> PoolState:
        """The run's state, which is parsed again only when `fit` has replaced it."""
        if not (path := self.run.folder / POOL_FILE).exists():
            raise InputError(f"{self.run.folder} has not begun. Run `lightning fit` first.")
        if (stamp := ((status := path.stat()).st_mtime_ns, status.st_size)) != self._stamp:
            state = self.run.state
            assert state is not None
            if self._stamp is None or Path(state.root) != self.root:
                self.root: Path = Path(state.root)
                self.store = PointStore(self.root)
            self._asked = {one.id: one for made in state.selections for one in made.chosen}
            self._state, self._stamp = state, stamp
        return self._state
