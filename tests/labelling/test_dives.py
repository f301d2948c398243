import pytest

from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.records import HoldOut
from pilotfish.errors import InputError
from pilotfish.labelling.dives import find_dives, held_out_stretches, take_frame
from pilotfish.labelling.holdout import hold_out
from pilotfish.synthetic.pipeline import write_survey_video
from tests.labelling.tools import make_dataset


@pytest.fixture
def dataset(tmp_path):
    root = make_dataset(tmp_path, [])
    write_survey_video(root / "train/images/day 1/a.mp4", seconds=10, fps=4, size=(32, 24))
    return open_dataset(root, 1)


def test_any_frame_joins_the_pool_and_stays_there(dataset):
    (dive,) = find_dives(dataset).values()
    images = dive.images()
    assert (dive.name, len(images)) == ("day 1/a.mp4", 40)
    take_frame(dataset, dive, images[7])
    assert set(open_dataset(dataset.root, 1).by_id) == {*images[::4], images[7]}
    for other in (images[7].replace("07", "40"), "train/../a_0000007.jpg"):
        with pytest.raises(InputError, match="not an image"):
            take_frame(dataset, dive, other)


def test_the_frames_after_a_held_out_end_stay_out_of_the_pool(dataset):
    (dive,) = find_dives(dataset).values()
    first, last = dataset.train[-3], dataset.train[-1]
    HoldOut([[first.name, last.name]]).write(dataset.root)
    dataset = hold_out(open_dataset(dataset.root, 1), 0, 0, seed=0)
    assert held_out_stretches(dataset, dive.folder, dive.images()) == [(28, 39)]
    with pytest.raises(InputError, match="held out"):
        take_frame(dataset, dive, dive.images()[38])
    assert len(open_dataset(dataset.root, 4).train) == 28
