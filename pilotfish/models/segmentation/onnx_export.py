"""Writing a trained segmenter as one ONNX file, which has been checked against torch."""

import logging
from pathlib import Path

import torch
from torch import nn

from pilotfish.errors import InputError
from pilotfish.models.segmentation.onnx_check import check_graph
from pilotfish.models.segmentation.onnx_graph import build_graph
from pilotfish.models.segmentation.trained import TrainedSegmenter, load_segmenter
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.utils.files import atomic_path
from pilotfish.utils.precision import computing_in

log = logging.getLogger(__name__)

_MOST_BYTES = 2**31  # of one protocol buffer


def export_onnx(
    run_or_checkpoint: Path | str, output: Path | str, module: nn.Module | None = None
) -> float:
    """Write an active-learning run's model as a file that needs only ONNX Runtime.

    Args:
        run_or_checkpoint: The run's folder, or a checkpoint from it.
        output: The `.onnx` file. An earlier one is replaced only if the new one passes its check.
        module: If the run trained a LightningModule of your own, a new one to take the weights.

    Returns:
        The least share of pixels on which the file agreed with torch, in that check.

    Raises:
        InputError: If the network cannot be traced, or its graph computes something else.
    """
    output = Path(output)
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise InputError(f"--output {output} must name a file that ends in .onnx.")
    if (path := Path(run_or_checkpoint)).is_dir():
        ActiveLearningRun.open(path)  # names any other kind of folder
    with computing_in(torch.float32):
        segmenter = load_segmenter(run_or_checkpoint, module, torch.device("cpu"))
    with atomic_path(output) as partial, partial.open("wb") as file:
        content, agreement = _checked_graph(segmenter, run_or_checkpoint)
        file.write(content)
    return agreement


def _checked_graph(segmenter: TrainedSegmenter, source: Path | str) -> tuple[bytes, float]:
    weights = segmenter.runner.network.state_dict().values()
    if (size := sum(tensor.nbytes for tensor in weights)) >= _MOST_BYTES:
        raise InputError(
            f"The network of {source} has {size / 1e9:.1f} GB of weights, and one ONNX file holds "
            "at most 2.1 GB. Train with a smaller encoder."
        )
    log.info("Tracing the network and checking the result, which can take a minute.")
    try:
        model = build_graph(segmenter)
        agreement = check_graph(model, segmenter)
    except Exception as error:  # a user's code, the exporter and the runtime each have their own
        raise InputError(
            f"The network of {source} cannot be exported, so nothing was written. "
            f"{_first_cause(error)}. A network must use operators that ONNX has, and take the same "
            "steps whatever a picture's size and content."
        ) from error
    return model.SerializeToString(), agreement


def _first_cause(error: BaseException) -> str:
    """The exporter wraps the error that matters in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return (str(error).strip().partition("\n")[0][:300] or type(error).__name__).rstrip(".")
