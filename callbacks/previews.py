"""What an active-learning run shows in TensorBoard. The step is the number of masks or points."""

import logging
from typing import Any

import cv2
import numpy as np
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.tensorboard.summary import hparams

from pilotfish.active_learning.held_out import predict
from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.oracle import look_at
from pilotfish.active_learning.strategies.base import Pool
from pilotfish.active_learning.strategies.point_pool import PointPool
from pilotfish.datasets.dataset import Sample
from pilotfish.datasets.masks import tint_classes
from pilotfish.datasets.points import split_point_id
from pilotfish.media.drawing import heat_map
from pilotfish.media.images import image_size
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.models.segmentation.spots import group_points
from pilotfish.reports.contact_sheet import contact_sheet
from pilotfish.runs.active_learning import Findings, Selection
from pilotfish.utils.spacing import evenly
from pilotfish.utils.wording import counted

log = logging.getLogger(__name__)

_PREVIEWS = 8
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


def log_settings(trainer: Trainer, settings: dict[str, Any]) -> None:
    """Report the hyperparameters, which TensorBoard lists beside the last mIoUs."""
    plain = {key: v for key, v in settings.items() if isinstance(v, str | int | float)}
    for logger in trainer.loggers:
        logger.log_hyperparams(plain)
    if board := _board(trainer):
        for summary in hparams(plain, {"miou/val": 0, "miou/test": 0}):  # only the names count
            board.file_writer.add_summary(summary)


def log_round(
    trainer: Trainer, loop: ActiveLearningLoop, runner: Runner, findings: Findings
) -> None:
    """Report the last round's scores, and show held-out truth beside the prediction."""
    result, on_points = loop.state.rounds[-1], loop.state.unit == "points"
    said = [counted(result.labelled_points, "point")] * bool(result.labelled_points)
    said += [f"{result.labelled_train} training masks"] * bool(result.labelled_train)
    scores = {f"test_iou/{name}": iou for name, iou in result.test_iou.items()}
    for split in ("val", "test"):
        miou, low, high = (getattr(result, f"{split}_miou{end}") for end in ("", "_low", "_high"))
        scores |= {f"miou/{split}": miou, f"miou_low/{split}": low, f"miou_high/{split}": high}
        if miou is not None:
            said.append(
                f"{split} mIoU {miou:.3f}" + (f" ({low:.2f} to {high:.2f})" if high else "")
            )
    why = f". No mIoU: {findings.no_score}" * bool(findings.no_score and findings.confusion)
    log.info("Round %d: %s%s", result.number, ", ".join(said), why)
    step = result.labelled_points if on_points else result.labelled_train
    for logger in trainer.loggers:
        logger.log_metrics({key: one for key, one in scores.items() if one is not None}, step)
        logger.save()
    if (board := _board(trainer)) and (rows := _held_out_rows(loop, runner)):
        sheet = contact_sheet(rows, ["image", "truth", "prediction"], loop.dataset.classes)
        board.add_image("held_out", sheet, step, dataformats="HWC")


def log_selection(trainer: Trainer, pool: Pool | PointPool, selection: Selection) -> None:
    """Show the pool's scores, and chosen images beside their prediction and mutual information."""
    loop, runner, scores = pool.loop, pool.runner, pool.scores
    if set_aside := selection.set_aside:
        log.info("Set aside %d images; selections.csv lists them.", len(set_aside))
    if not (board := _board(trainer)):
        return
    on_points, last = isinstance(pool, PointPool), loop.state.rounds[-1:]
    step = sum(r.labelled_points for r in last) if on_points else len(loop.labelled("train"))
    if scores:
        board.add_histogram("pool/mutual_information", scores.mutual_information, step)
    rows = {}
    for query in selection.chosen[:_PREVIEWS]:
        image, *pixel = split_point_id(query.id) if on_points else (query.id,)
        path = loop.dataset.by_id[image].image
        if scores:
            pixels, maps = look_at(path, runner, pool.passes, refined=not on_points)
            size = pixels.shape[1], pixels.shape[0]
            mask = to_mask(maps.probabilities[0], *size).cpu().numpy()
            heat = heat_map(maps.mutual_information[0].cpu().numpy(), size)
            panels = [pixels.copy(), tint_classes(pixels, mask, loop.dataset.classes), heat]
        else:
            panels = [runner.read(path).copy()]
        for panel in panels if pixel else ():
            _mark(panel, np.add(pixel, 0.5) / image_size(path), _WHITE)
        rows[query.id] = panels
    titles = ["image", "prediction", "mutual information"][: len(panels)]
    sheet = contact_sheet(rows, titles, loop.dataset.classes)
    board.add_image(f"chosen/round_{loop.number}", sheet, step, dataformats="HWC")


def _held_out_rows(loop: ActiveLearningLoop, runner: Runner) -> dict[str, list[np.ndarray]]:
    dataset, classes = loop.dataset, loop.dataset.classes
    points = {group.sample: group for group in group_points(dataset, loop.points("test"))}
    known: list[Sample] = loop.labelled("val") or loop.labelled("test") or list(points)
    samples = [known[at] for at in evenly(np.arange(len(known)), _PREVIEWS)]
    rows = {}
    for position, predicted in predict(runner, dataset, samples):
        pixels = runner.read((sample := samples[position]).image)
        truth = pixels.copy()
        if sample.labelled:
            truth = tint_classes(pixels, dataset.read_truth(sample), classes)
        if group := points.get(sample):
            for place, number in zip(group.places, group.classes, strict=True):
                _mark(truth, place, classes.colours[number])
        rows[sample.id] = [pixels, truth, tint_classes(pixels, predicted, classes)]
    return dict(sorted(rows.items()))


def _mark(picture: np.ndarray, place: np.ndarray, colour: tuple[int, int, int]) -> None:
    centre, radius = (place * picture.shape[1::-1]).astype(int).tolist(), picture.shape[1] // 60 + 1
    cv2.circle(picture, centre, radius + 2, _BLACK if any(colour) else _WHITE, cv2.FILLED)
    cv2.circle(picture, centre, radius, colour, cv2.FILLED)


def _board(trainer: Trainer) -> Any:
    """TensorBoard's writer, on rank 0 of a Trainer that has one."""
    has_one = trainer.is_global_zero and isinstance(trainer.logger, TensorBoardLogger)
    return trainer.logger.experiment if has_one else None  # type: ignore[union-attr]
