"""Score tracking, detection or segment runs against truth, side by side."""

import logging
import math
from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.errors import InputError
from pilotfish.evaluation.annotations import read_results, read_truth, unfinished_sources
from pilotfish.evaluation.scores import TrackingMetrics
from pilotfish.runs.base import RUN_FILE, read_record
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.progress import progress
from pilotfish.utils.tables import write_table

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", help="Folders from `lightning predict`.")
    parser.add_argument(
        "--truth",
        type=Path,
        required=True,
        help="A run or generated survey, a folder of mask PNGs, or boxes in any format. For a "
        "segment run: a folder of masks, a CSV of events, or a folder with both.",
    )
    parser.add_argument("--label", type=str, help="The class, if the true boxes have several.")
    parser.add_argument(
        "--iou", type=float, default=0.5, help="Box IoU for precision, recall and identities."
    )
    parser.add_argument(
        "--boxed_frames_only",
        type=bool,
        default=False,
        help="Skip frames with no true box, if only some frames were labelled.",
    )
    parser.add_argument("--output", type=Path, help="Also write the scores to this CSV file.")


def run(args: Namespace) -> None:
    if args.output and args.output.resolve() == args.truth.resolve():
        raise InputError(f"--output {args.output} would overwrite the truth. Give another file.")
    scores = {str(folder): _score(folder, args) for folder in args.runs}
    names = list(dict.fromkeys(name for own in scores.values() for name in own))
    columns = [["", *names]]
    columns += [
        [run, *(_text(name, own.get(name, math.nan)) for name in names)]
        for run, own in scores.items()
    ]
    widths = [max(map(len, column)) for column in columns]
    for name, *cells in zip(*columns, strict=True):
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    if args.output:
        write_table(args.output, ["run", *names], ({"run": r, **own} for r, own in scores.items()))


def _score(folder: Path, args: Namespace) -> dict[str, float]:
    job = read_record(folder).job if (folder / RUN_FILE).exists() else None
    if job == SegmentationRun.job:
        from pilotfish.evaluation.segments import score_segments

        return score_segments(SegmentationRun(folder), args.truth)
    if job == TrackingRun.job and TrackingRun(folder).history.unmeasured:
        from pilotfish.reports.survey import measure_edits  # slow to import

        measure_edits(TrackingRun(folder))
    scores, results = TrackingMetrics(args.iou), read_results(folder)
    sources = [source for source, _ in results]
    if unfinished := unfinished_sources(folder, sources):
        log.warning(f"{folder}: {len(unfinished)} sources have no results, and are not scored.")
    truth = read_truth(args.truth, sources, args.label, args.boxed_frames_only, unfinished)
    if left_out := [source.name for source in sources if source.name not in truth]:
        log.warning(f"{folder}: {len(left_out)} sources have no truth, such as {left_out[0]}.")
    for source, result in progress(results, f"Scoring {folder}", unit="source"):
        if source.name in truth:
            scores.add(source.name, truth[source.name], result)
    return {"sources": len(truth), **scores.summary()}


def _text(name: str, value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "-" if math.isnan(value) else f"{value:.{1 if name.endswith('pct') else 3}f}"
