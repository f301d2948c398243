"""From raw video to a trained model, with every command in a process of its own."""

import csv

import numpy as np

from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.request import read_request
from pilotfish.synthetic.inspection import CLASS_NAMES
from pilotfish.synthetic.pipeline import write_survey_video
from tests.labelling import tools


def test_three_rounds_with_people(tmp_path, cli_process):
    root, run = tools.make_dataset(tmp_path / "rov survey", [], CLASS_NAMES), tmp_path / "run"
    truth = {
        dive: write_survey_video(
            root / f"train/images/{dive}.mp4", seconds=30, fps=2, size=(96, 64), seed=seed
        )
        for seed, dive in enumerate(["north", "south", "west"])
    }

    def fit():
        return cli_process(
            *("fit", "--config", "al_pipeline.yaml", "--data.root", root, "--output", run),
            *("--model.encoder", "test_vit", "--model.pretrained", "false"),
            *("--active_learning.refine_prelabels", "false"),
            *("--active_learning.budget", 24, "--active_learning.rounds", 3),
            *("--active_learning.steps_per_round", 20, "--active_learning.passes", 3),
        )

    def answers(number):
        """The true masks for a request, by file name, for the pool and for the held-out images."""
        pool, held_out = {}, {}
        for image_id, file in read_request(run, number).files.items():
            dive, frame = file.removesuffix(".jpg").split("_")
            (pool if image_id.startswith("train/") else held_out)[file] = truth[dive][int(frame)]
        return pool, held_out

    def bring(export, *options):
        return cli_process("import-labels", export, "--root", root, *options).stdout

    def pool_masks():
        return {s.image.name for s in open_dataset(root).train if s.labelled}

    # Round 1, in CVAT. One image is unusable, and nobody gets round to two others.
    assert "pilotfish import-labels" in fit().stdout
    assert "No round has been trained" in cli_process("status", run).stdout
    first, held_out = answers(1)
    assert {sample.split for sample in open_dataset(root).asked_held_out} == {"val", "test"}
    unusable, late = first.popitem()[0], dict([held_out.popitem()])
    unopened = {first.popitem()[0]: np.zeros((64, 96), np.uint8)}
    export = tools.cvat_zip(tmp_path / "job.zip", first | held_out | unopened, CLASS_NAMES)
    assert "untouched" in bring(export, "--skip", unusable)
    assert "1 skipped, 2 pending" in cli_process("status", run).stdout
    assert pool_masks() == set(first)

    # Round 2, as COCO. The import is killed before it commits, and then again after.
    fit()
    second, still_held_out = answers(2)
    assert still_held_out.keys() == late.keys()
    assert len(list((read_request(run, 2).folder / "prelabels").iterdir())) == len(second)
    export = tools.coco_json(tmp_path / "coco.json", second | late, CLASS_NAMES)
    tools.killed_import(export, root, ".staging/train/masks", times=2)
    assert pool_masks() == set(first)
    tools.killed_import(export, root, ".committed/train/masks", times=2)

    # Round 3, in Label Studio. Until masks arrive, the same command only repeats the request.
    fit()
    third, _ = answers(3)
    assert "Waiting for" in fit().stdout
    assert answers(3)[0].keys() == third.keys()
    bring(tools.label_studio_json(tmp_path / "project.json", third, CLASS_NAMES))
    fit()

    assert unusable not in second | third
    assert pool_masks() == set(first | second | third)
    assert len(pool_masks()) + len(held_out | late) <= 24
    with (run / "rounds.csv").open() as file:
        rounds = list(csv.DictReader(file))
    counts = np.cumsum([len(first), len(second), len(third)]).tolist()
    assert [int(row["labelled_train"]) for row in rounds] == counts
    assert all(0 <= float(row["test_iou_pipe"]) <= 1 for row in rounds)
    assert not any(row["test_miou"] for row in rounds)  # two frames do not show every class
    status = cli_process("status", run).stdout
    assert "Complete" in status
    assert "There is no mIoU. Fewer than 2 held-out masks show" in status

    cli_process(
        *("predict", "--config", "segment.yaml", "--ckpt_path", run / "checkpoints/last.ckpt"),
        *("--data.source", root / "test/images", "--output", tmp_path / "predicted"),
    )
    for sample in open_dataset(root).test:
        (path,) = (tmp_path / "predicted").rglob(f"{sample.image.stem}.png")
        assert tools.load(path).shape == (64, 96)
        assert tools.load(path).max() < len(CLASS_NAMES)
