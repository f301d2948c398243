"""Correct a run's tracks, and measure again. Masks are never changed.

Edits are listed in each source's edits.json. With no action, the tracks and edits are shown.
`pilotfish studio` does all this and more in the browser.
"""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.reports.survey import announce, read_measurements
from pilotfish.review import actions, steps
from pilotfish.runs.edits import Edit
from pilotfish.runs.measurements import Summary
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun

_USAGE = {
    "drop": "drop TRACK...",
    "keep": "keep TRACK...",
    "merge": "merge TRACK OTHER...",
    "split": "split TRACK --frame FRAME",
    "omit": "omit TRACK --frame FIRST --last_frame LAST",
    "label": "label TRACK... --name LABEL",
    "individual": "individual TRACK... --name NAME",
    "add": "add --frame FRAME --box X Y WIDTH HEIGHT",
    "follow": "follow",
    "undo": "undo",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="The --output of `lightning predict`.")
    parser.add_argument("action", nargs="?", choices=list(_USAGE), help=" | ".join(_USAGE.values()))
    parser.add_argument("tracks", type=int, nargs="*", help="Track ids, as in tracks.csv.")
    parser.add_argument("--frame", type=int, help="For split: the first frame of the new track.")
    parser.add_argument("--last_frame", type=int, help="For omit: the last frame to leave out.")
    parser.add_argument("--name", type=str, help="A label, also for add, or an individual's name.")
    parser.add_argument("--box", type=float, nargs=4, help="For add: around the animal, in pixels.")
    parser.add_argument("--source", type=str, help="Which video or photo, if there are several.")


def run(args: Namespace) -> None:
    tracking, is_edit = TrackingRun.open(args.run), args.action not in (None, "follow")
    result = tracking.result(args.source) if is_edit or args.source else None
    made = _edit(tracking, result, args) if result and is_edit else []
    try:
        if args.action in ("add", "follow"):
            from pilotfish.review.following import follow_pending  # torch is slow to import

            follow_pending(tracking)
        summaries = read_measurements(tracking)
    except InputError:
        with tracking.review_lock():  # a command that fails changes nothing
            while result and (edits := result.edits()) and edits[-1].step in made:
                steps.undo_in(tracking, result)
        raise
    for summary in [summaries[result]] if result else summaries.values():
        _show(summary)
    announce(tracking, summaries)


def _edit(run: TrackingRun, result: SourceResult, args: Namespace) -> list[int]:
    """Make the edits, and return the numbers of their steps."""
    tracks, name = args.tracks or [], args.name and args.name.strip()
    given = {key for key in ("frame", "last_frame", "name", "box") if args[key] is not None}
    if args.action == "undo" and not (tracks or given):
        steps.undo_in(run, result)
        return []
    with steps.step(run, each_alone=True) as draft:
        match args.action, tracks, sorted(given):
            case "drop" | "keep", [_, *_], []:
                draft.add(result, *(Edit(args.action, track) for track in tracks))
            case "merge", [first, _, *_], []:
                draft.add(result, *(Edit("merge", first, other) for other in tracks[1:]))
            case "split", [track], ["frame"]:
                draft.add(result, Edit("split", track, args.frame))
            case "omit", [track], ["frame", "last_frame"]:
                draft.add(result, Edit("omit", track, frames=(args.frame, args.last_frame)))
            case "label", [_, *_], ["name"] if name:
                draft.add(result, *(Edit("label", track, text=name) for track in tracks))
            case "individual", [_, *_], ["name"]:
                for track in tracks:
                    actions.name_individual(draft, result, track, name)
            case "add", [], ["box", "frame"] | ["box", "frame", "name"]:
                actions.add_animal(draft, result, args.frame, Box(*args.box), name or "")
            case _:
                raise InputError(f"Write that as: pilotfish review RUN {_USAGE[args.action]}")
    return list(draft.steps)


def _show(summary: Summary) -> None:
    if summary.tracks or summary.edits:
        print(summary.name)
    for row in summary.tracks:
        units = [unit for unit in ("px", "m") if f"length_{unit}" in row]
        parts = [f"frames {row['first_frame']} to {row['last_frame']}"]
        parts += [f"{row[f'length_{unit}']:.2f} {unit}" for unit in units]
        print(f"  track {row['track_id']}: {', '.join([*parts, *row['flags'].split()])}")
    for number, edit in enumerate(summary.edits, 1):
        print(f"  edit {number}: {edit}")
