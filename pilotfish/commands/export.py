"""Write a tracking run as a data set, pre-labels or measurements, or export a data set's labels."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from jsonargparse import ArgumentParser, Namespace
from jsonargparse.typing import PositiveFloat

from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.labelling.package import SHEET, export_masks
from pilotfish.labelling.point_files import export_points
from pilotfish.runs.base import RUN_FILE, read_record
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import counted, some_of

# Each format of a run, and its default name in the run's `exports` folder.
_RUN_FORMATS = {
    "dataset": "dataset",
    "prelabels": "prelabels",
    "coco": "coco.json",
    "morphometrix": "morphometrix",
    "xcertainty": "xcertainty.csv",
}
_SEGMENT_FORMATS = ("dataset", "prelabels", "coco", "pool")
_DATASET_FORMATS = ("coco", "cvat", "label-studio", "points")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="RUN_OR_DATA_SET", help="A tracking run's folder, or a data set's."
    )
    parser.add_argument(
        "--format",
        required=True,
        choices=list(dict.fromkeys([*_RUN_FORMATS, *_SEGMENT_FORMATS, *_DATASET_FORMATS, "onnx"])),
        help=f"For a tracking run: {', '.join(_RUN_FORMATS)}. For a segment run: "
        f"{', '.join(_SEGMENT_FORMATS)}. For a data set: "
        f"{', '.join(_DATASET_FORMATS)}. For a trained segmenter's run or checkpoint: onnx.",
    )
    parser.add_argument(
        "--output", help="Where to write. By default, below exports/ in the source."
    )
    parser.add_argument(
        "--frames_per_s",
        type=PositiveFloat | None,
        help="How many frames of a video to take: by default 5 for dataset and 1 for prelabels.",
    )


def run(args: Namespace) -> None:
    source = Path(args.source)
    if args.format == "onnx":
        _export_model(source, args.output)
        return
    is_dataset = (source / "classes.txt").exists() and not (source / RUN_FILE).exists()
    if not is_dataset and read_record(source).job == SegmentationRun.job:
        _export_segments(SegmentationRun(source), args)
        return
    tracking = None if is_dataset else TrackingRun.open(source)
    formats = _DATASET_FORMATS if is_dataset else _RUN_FORMATS
    if args.format not in formats:
        raise InputError(
            f"{source} is a {'data set' if is_dataset else 'tracking run'}, so --format "
            f"{args.format} does not apply. Choose from {', '.join(formats)}."
        )
    output = Path(
        args.output
        or source / "exports" / (args.format if is_dataset else _RUN_FORMATS[args.format])
    )
    if args.format == "points":
        output = output if args.output else output.with_suffix(".csv")
        print(f"Wrote {counted(export_points(open_dataset(source), output), 'point')} to {output}")
    elif tracking is None:
        with _new_folder(output):
            count = export_masks(open_dataset(source), args.format, output)
        print(f"Wrote {count} images and their masks to {output}")
    elif args.format in ("dataset", "prelabels"):
        from pilotfish.labelling.from_tracks import write_dataset

        _export_frames(partial(write_dataset, tracking), output, args)
    else:
        from pilotfish.reports.exports import export

        export(args.format, source, output)
        print(f"Wrote {output}")


def _export_model(source: Path, given: str | None) -> None:
    from pilotfish.models.segmentation.onnx_export import export_onnx

    output = given or (
        source / "exports" / "model.onnx" if source.is_dir() else source.with_suffix(".onnx")
    )
    agreement = export_onnx(source, output)
    print(f"Wrote {output}. In ONNX Runtime it agrees with torch on {agreement:.2%} of pixels.")


def _export_segments(run: SegmentationRun, args: Namespace) -> None:
    from pilotfish.labelling.from_segments import send_doubts, write_dataset
    from pilotfish.reports.segment_exports import export_coco

    if args.format not in _SEGMENT_FORMATS:
        raise InputError(
            f"{run.folder} is a segment run, so --format {args.format} does not apply. Choose from "
            f"{', '.join(_SEGMENT_FORMATS)}."
        )
    if args.format == "pool":
        root = Path(args.output) if args.output else run.data_set
        if root is None:
            raise InputError("--format pool needs --output: the data set to add the frames to.")
        sent = send_doubts(run, root)
        print(
            f"The pool of {root} has {counted(sent.frames, 'frame')} to look at. Run `fit` again."
        )
        if sent.held_out:
            print(f"Left out, as they are in its val or test split: {some_of(sent.held_out)}")
        return
    output = Path(args.output or run.folder / "exports" / _RUN_FORMATS[args.format])
    if args.format == "coco":
        export_coco(run, output)
        print(f"Wrote {output}")
    else:
        _export_frames(partial(write_dataset, run), output, args)


def _export_frames(write: Callable[[Path, float], int], root: Path, args: Namespace) -> None:
    from pilotfish.labelling.from_tracks import request_corrections

    place, as_prelabels = quoted(root), args.format == "prelabels"
    fit = f"  lightning fit --config al_pipeline.yaml --data.root {place} --data.simulate false"
    with _new_folder(root):
        images = counted(write(root, args.frames_per_s or (1 if as_prelabels else 5)), "image")
        if as_prelabels:
            sheet = request_corrections(root).folder / SHEET
            print(f"Wrote {images} with model-labelled pre-labels to {root}")
            print(f"Open {sheet} for the steps in each tool, then:")
            print(f"  pilotfish import-labels EXPORT --root {place}\n{fit}")
        else:
            print(
                f"Wrote {images} with model-labelled masks to {root}\nTo train on them all:\n{fit}"
            )


@contextmanager
def _new_folder(folder: Path) -> Iterator[None]:
    """An earlier export may have been labelled since, so only an empty folder is written to."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Delete it, or give a new --output.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
