"""Whether an exported graph computes in ONNX Runtime what its segmenter computes in torch."""

import numpy as np
import onnx
import onnxruntime
import torch

from pilotfish.media.frames import resize
from pilotfish.models.segmentation.onnx_graph import IMAGE, MASK, SCORES
from pilotfish.models.segmentation.runner import to_mask
from pilotfish.models.segmentation.trained import TrainedSegmenter

_SHAPES = (1, 721, 1283), (2, 211, 157)  # shrunk and wide; enlarged, tall and in a batch
_LEAST_AGREEMENT = 0.99
_MOST_SCORE_ERROR = 0.02  # of the scores' standard deviation


class DisagreementError(Exception):
    """The graph runs, but its results are not the segmenter's."""


def check_graph(model: onnx.ModelProto, segmenter: TrainedSegmenter) -> float:
    """The least share of pixels on which both agree, over generated pictures of two sizes.

    Scores are compared too, because a model may see only background in such pictures.
    """
    session = _session_with_scores(model)
    shares = []
    for count, height, width in _SHAPES:
        images = np.stack([_picture(seed, width, height) for seed in range(count)])
        masks, scores = session.run([MASK, SCORES], {IMAGE: images})
        for image, mask, found in zip(images, masks, scores, strict=True):
            expected = segmenter.scores(image)
            shares.append(float(np.mean(mask == to_mask(expected, width, height).numpy())))
            error = np.abs(found - expected.numpy()).mean() / max(float(expected.std()), 1e-6)
            if not (shares[-1] >= _LEAST_AGREEMENT and error <= _MOST_SCORE_ERROR):
                raise DisagreementError(
                    f"At {width}×{height}, ONNX Runtime and torch agree on {shares[-1]:.1%} of "
                    f"pixels, and their scores differ by {error:.1%}"
                )
    return min(shares)


def _session_with_scores(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised as well
    options.intra_op_num_threads = torch.get_num_threads()
    model.graph.output.add(name=SCORES)
    try:
        content = model.SerializeToString()
    finally:
        model.graph.output.pop()
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _picture(seed: int, width: int, height: int) -> np.ndarray:
    """Blobs of colour, with finer ones over them."""
    random = np.random.default_rng(seed)
    coarse, fine = (
        resize(random.integers(256, size=(side, side, 3), dtype=np.uint8), (width, height))
        for side in (5, 60)
    )
    return coarse // 4 * 3 + fine // 4
