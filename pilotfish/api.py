"""What `import pilotfish` offers."""

import gc
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilotfish.errors import InputError

if TYPE_CHECKING:
    from pilotfish.active_learning.frames import frames_to_check
    from pilotfish.active_learning.strategies.base import QueryStrategy
    from pilotfish.callbacks.active_learning import ActiveLearning
    from pilotfish.datamodules.pool import PoolData
    from pilotfish.datasets.changes import undo_change
    from pilotfish.geometry import Box, Patch
    from pilotfish.labelling.class_changes import (
        add_class,
        confirm_absent,
        merge_classes,
        rename_class,
    )
    from pilotfish.labelling.regions import ignore_region, restore_region
    from pilotfish.models.segmentation.onnx_export import export_onnx
    from pilotfish.models.segmentation.trained import load_segmenter
    from pilotfish.reports.reviewed_run import TrackingRun
    from pilotfish.runs.active_learning import ActiveLearningRun
    from pilotfish.runs.segmentation import SegmentationRun
    from pilotfish.runs.tracking import DetectionRun
    from pilotfish.tracking.mask_trackers import MaskTracker
    from pilotfish.tracking.memory import TrackMemory
    from pilotfish.tracking.search import Keyframe, Proposer, Score, Scorer

_HOMES = {
    "active_learning.frames": ["frames_to_check"],
    "active_learning.strategies.base": ["QueryStrategy"],
    "callbacks.active_learning": ["ActiveLearning"],
    "datamodules.pool": ["PoolData"],
    "datasets.changes": ["undo_change"],
    "geometry": ["Box", "Patch"],
    "labelling.class_changes": ["add_class", "confirm_absent", "merge_classes", "rename_class"],
    "labelling.regions": ["ignore_region", "restore_region"],
    "models.segmentation.onnx_export": ["export_onnx"],
    "models.segmentation.trained": ["load_segmenter"],
    "runs.active_learning": ["ActiveLearningRun"],
    "runs.segmentation": ["SegmentationRun"],
    "reports.reviewed_run": ["TrackingRun"],
    "runs.tracking": ["DetectionRun"],
    "tracking.mask_trackers": ["MaskTracker"],
    "tracking.memory": ["TrackMemory"],
    "tracking.search": ["Keyframe", "Proposer", "Score", "Scorer"],
}
__all__ = [
    "ActiveLearning", "ActiveLearningRun", "Box", "DetectionRun", "InputError", "Keyframe",
    "MaskTracker", "Patch", "PoolData", "Proposer", "QueryStrategy", "Score", "Scorer",
    "SegmentationRun", "TrackMemory", "TrackingRun", "add_class", "confirm_absent",
    "export_onnx", "frames_to_check", "ignore_region", "load_segmenter", "measure", "merge_classes",
    "open_run", "rename_class", "restore_region", "track", "undo_change",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pilotfish.{module}"), name)
    raise AttributeError(f"module 'pilotfish' has no attribute {name!r}")


def track(
    source: Path | str, output: Path | str, target: str = "shark", **options: Any
) -> "TrackingRun":
    """Find, track and measure animals, as `lightning predict` does. Calling it again resumes.

    Args:
        source: A video, a photo, or a folder of them.
        output: The run folder.
        target: The animal to look for.
        options: Any option of the command without its group, such as `threshold=0.7`,
            `camera="air-2s"` or `devices=2`, and `config` for a config file to start from.
            `proposals`, `scorer` and `tracking` also take an object of your own.

    Raises:
        InputError: For a bad option, or after the other sources are done, for a broken one.
    """
    from pilotfish.jobs.flair import FlairCLI
    from pilotfish.jobs.launch import launch
    from pilotfish.reports.reviewed_run import TrackingRun
    from pilotfish.runs.base import settings_of

    configs = [f"--config={name}" for name in ("flair.yaml", options.pop("config", None)) if name]
    given = {"source": source, "output": output, "target": target, "devices": 1}
    for name, value in options.items():
        given |= settings_of({name: value}) if name in FlairCLI.groups() else {name: value}
    launch("predict", configs, {FlairCLI.full_name(name): one for name, one in given.items()})
    gc.collect()  # the networks are in reference cycles, and would stay beside the next call's
    return TrackingRun.open(output)


def measure(run: Path | str, **options: Any) -> "TrackingRun":
    """Measure a tracking run again, as `pilotfish measure` does, with no model and no video.

    Args:
        run: The run folder.
        options: Those of the `biometrics` group, such as `launch_height_m=1.5`. Others keep their
            last values, and None clears one.
    """
    from pilotfish.reports.reviewed_run import TrackingRun
    from pilotfish.reports.survey import announce, measure_run

    tracking = TrackingRun.open(run)
    given = {name: str(one) if isinstance(one, Path) else one for name, one in options.items()}
    announce(tracking, measure_run(tracking, **given))
    return tracking


def open_run(
    path: Path | str,
) -> "TrackingRun | ActiveLearningRun | SegmentationRun | DetectionRun":
    """The run in a folder, of whichever kind. Reading it writes nothing."""
    from pilotfish.reports.reviewed_run import TrackingRun
    from pilotfish.runs.active_learning import ActiveLearningRun
    from pilotfish.runs.base import read_record
    from pilotfish.runs.segmentation import SegmentationRun
    from pilotfish.runs.tracking import DetectionRun

    job = read_record(Path(path).expanduser()).job
    for kind in (TrackingRun, ActiveLearningRun, SegmentationRun, DetectionRun):
        if kind.job == job:
            return kind(path)
    raise InputError(f"{path} holds a run of the job {job!r}, which is unknown. Upgrade pilotfish.")
