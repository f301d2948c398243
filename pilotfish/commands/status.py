"""Show an active-learning run's rounds, its learning curve and the labels it is waiting for."""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.runs.active_learning import ActiveLearningRun, Findings, PoolState
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import listing

_BAR_WIDTH = 30
_DISPUTES = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="The --output folder of `lightning fit`.")


def run(args: Namespace) -> None:
    folder = Path(args.run)
    if (state := ActiveLearningRun.open(folder).state) is None:
        print(
            f"{folder} has not chosen any image yet. Run `lightning fit` again, with the same "
            "options."
        )
        return
    mode = ", a simulation" if state.simulation else ""
    budget = f"{state.budget} {'answers' if state.unit == 'points' else 'masks'}"
    print(f"{folder}: {state.strategy}{mode}, budget {budget}\nData set: {state.root}\n")
    print(_curve(state))
    if (findings := (fitted := ActiveLearningRun(folder)).findings) and state.rounds:
        print(f"\n{_classes(findings)}")
    print(f"\nComplete. {state.finished}" if state.finished else f"\n{_next_step(folder, state)}")
    if state.rounds and not state.simulation:
        from pilotfish.active_learning.labels import stale_notice

        if notice := stale_notice(fitted):
            print(notice)


def _curve(state: PoolState) -> str:
    if not state.rounds:
        return "No round has been trained yet."
    # People decide on this curve whether to go on, so it shows validation where there is any.
    split = "val" if any(one.val_miou is not None for one in state.rounds) else "test"
    lines = [
        "round  train masks  val masks  points  val mIoU  test mIoU  95% interval  "
        f"learning curve ({split})"
    ]
    for one in state.rounds:
        miou, low, high = (getattr(one, f"{split}_miou{end}") for end in ("", "_low", "_high"))
        interval = "-" if low is None else f"{low:.2f} to {high:.2f}"
        lines.append(
            f"{one.number:5}  {one.labelled_train:11}  {one.labelled_val:9}  "
            f"{one.labelled_points:6}  {_shown(one.val_miou):>8}  {_shown(one.test_miou):>9}  "
            f"{interval:>12}  |{'#' * round(_BAR_WIDTH * (miou or 0)):{_BAR_WIDTH}}|"
        )
    return "\n".join(lines)


def _classes(findings: Findings) -> str:
    width = max(len("class"), *(len(one.name) for one in findings.classes))
    lines = [f"{'class':{width}}  masks  points  {findings.split + ' IoU':>8}"]
    lines += [
        f"{one.name:{width}}  {one.masks:5}  {one.points:6}  {_shown(one.iou):>8}"
        for one in findings.classes
    ]
    if findings.no_score:
        lines.append(f"There is no mIoU. {findings.no_score}")
    for kind in ("mask", "point"):
        disputed = [
            f"{one.image} at {one.x},{one.y}: {one.label}, or {one.predicted}?"
            for one in findings.disputes
            if one.kind == kind
        ]
        if disputed:
            lines += [f"\nThe most disputed {kind}s:", listing(disputed[:_DISPUTES])]
    return "\n".join(lines)


def _shown(iou: float | None) -> str:
    return "-" if iou is None else f"{iou:.3f}"


def _next_step(folder: Path, state: PoolState) -> str:
    number = len(state.rounds) + 1
    go_on = f"Round {number} is next: run `lightning fit` again, unless it is still running."
    if state.simulation:
        return go_on
    if state.unit == "points":
        from pilotfish.active_learning.questions import Questions

        tally = Questions(folder).tally()
        counts = (
            f"{tally.answered} of {tally.budget} answers are in, and {tally.open} questions open."
        )
        answer = f"Answer them with: pilotfish studio {quoted(folder)}"
        return f"{counts}\n{go_on if tally.due else answer}"

    from pilotfish.datasets.dataset import open_dataset
    from pilotfish.datasets.transaction import is_pending
    from pilotfish.labelling.request import read_request

    asked = max(len(state.selections), 1)  # the last round's, if that did without some masks
    if (request := read_request(folder, asked)) is None:
        return go_on
    if is_pending(Path(state.root)):  # opening the data set would finish it
        return "Masks are being imported. If that was cut short, `lightning fit` completes it."
    dataset = open_dataset(state.root)
    progress = request.progress(dataset)
    if asked < number and not progress.pending:
        return go_on
    lines = [
        f"Request for round {asked}: {len(progress.labelled)} labelled, "
        f"{len(progress.skipped)} skipped, {len(progress.pending)} pending"
    ]
    if progress.pending:
        lines.append(listing([f"{request.files[i]} ({i})" for i in sorted(progress.pending)]))
    ready = progress.ready and asked == number
    return "\n".join([*lines, go_on if ready else request.instructions(dataset)])
