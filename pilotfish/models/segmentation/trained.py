"""A trained segmenter for use from Python, with no Trainer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pilotfish.errors import InputError
from pilotfish.media.frames import resize
from pilotfish.models.segmentation.factory import rebuild_network
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.checkpoints import read_checkpoint
from pilotfish.utils.precision import announce_device, default_device, fast_dtype


@dataclass(frozen=True)
class TrainedSegmenter:
    """A network in eval mode. `classes` are the names, in the order of their ids."""

    classes: list[str]
    runner: Runner

    def predict(self, image: np.ndarray) -> np.ndarray:
        """The class id of each pixel, as uint8 ``(H, W)``, for uint8 RGB ``(H, W, 3)``."""
        return to_mask(self.scores(image), image.shape[1], image.shape[0]).cpu().numpy()

    def scores(self, image: np.ndarray) -> Tensor:
        """The logits ``(classes, h, w)`` behind `predict`, at the network's own resolution."""
        is_array = isinstance(image, np.ndarray)
        if not (is_array and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size):
            found = f"{image.dtype} of shape {image.shape}" if is_array else type(image).__name__
            raise InputError(
                f"The image is {found}. Give a uint8 RGB array of shape (height, width, 3), such "
                'as np.asarray(Image.open(path).convert("RGB")).'
            )
        size = image.shape[1], image.shape[0]
        pixels = resize(np.ascontiguousarray(image), self.runner.size_for(*size))
        (batch,) = self.runner.encode_pixels([pixels])
        return self.runner.logits(batch)[0]


def load_segmenter(
    run_or_checkpoint: Path | str,
    module: nn.Module | None = None,
    device: torch.device | None = None,
) -> TrainedSegmenter:
    """Load an active-learning run's model, onto the accelerator if there is one.

    Args:
        run_or_checkpoint: The run's folder, or a checkpoint from it.
        module: If the run trained a LightningModule of your own, a new one to take the weights.
        device: Where to load it instead.
    """
    path = Path(run_or_checkpoint)
    path = ActiveLearningRun(path).checkpoint if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a run that has trained, or its checkpoint.")
    checkpoint = read_checkpoint(path, "segmenter")
    record = checkpoint["segmenter"]
    device = device or default_device()
    network = rebuild_network(record, module).eval().to(device)
    dtype = fast_dtype(device) if module is None else torch.float32
    announce_device(device, dtype)
    runner = Runner(network, record.network.image_side_px, dtype)
    owner = nn.ModuleDict({"network": network}) if module is None else module
    runner.load(owner, checkpoint["state_dict"], path)
    return TrainedSegmenter(list(record.classes), runner)
