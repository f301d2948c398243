"""A trained segmenter as one ONNX graph: the traced network, between the two resizings."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO

import onnx
import onnx.inliner
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from pilotfish import __version__
from pilotfish.models.segmentation import onnx_resizing
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.trained import TrainedSegmenter

IMAGE, SCORES, MASK = "image", "scores", "mask"
_CELLS = "cells"
_OPSET = 18
_TRACED_SHAPE = 2, 9, 11  # pictures, rows and columns. Tracing takes 1, or equal sizes, for fixed.


class _Scores(nn.Module):
    """From uint8 ``(N, rows, multiple, columns, multiple, 3)`` to logits ``(N, classes, h, w)``.

    That shape tells the tracer that both sides divide by the network's `size_multiple`.
    """

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self.network, self.normalise = runner.network, runner.normalise

    def forward(self, cells: Tensor) -> Tensor:
        images = self.normalise(cells.flatten(3, 4).flatten(1, 2)).contiguous()
        return self.network.refine(self.network.head(self.network.trunk(images)), images).float()


def build_graph(segmenter: TrainedSegmenter) -> onnx.ModelProto:
    """The graph from `IMAGE` through `SCORES` to `MASK`, for a float32 segmenter on the CPU."""
    model = _trace(segmenter.runner)
    _add_resizing(model, segmenter.runner)
    model = onnx.inliner.inline_local_functions(model)
    opsets = {one.domain: one.version for one in model.opset_import}
    del opsets[onnx_resizing.OPSET.domain], model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*one) for one in opsets.items())
    model.producer_name, model.producer_version = "pilotfish", __version__
    model.doc_string = "From uint8 RGB pictures of any size to each pixel's index in `classes`."
    helper.set_model_props(model, {"classes": json.dumps(segmenter.classes, ensure_ascii=False)})
    return model


def _trace(runner: Runner) -> onnx.ModelProto:
    count, rows, columns = _TRACED_SHAPE
    multiple = runner.network.size_multiple
    spread = max(16 // multiple, 1)  # a network with a small multiple may still pool many times
    shape = count, spread * rows, multiple, spread * columns, multiple, 3
    with _quiet(), torch.no_grad():
        # Traced apart: within torch.onnx, smp swaps our pooling for one that fixes the size.
        traced = torch.export.export(
            _Scores(runner).eval(),
            (torch.zeros(shape, dtype=torch.uint8),),
            dynamic_shapes=[dict.fromkeys((0, 1, 3), torch.export.Dim.DYNAMIC)],
        )
        program = torch.onnx.export(
            traced, input_names=[_CELLS], output_names=[SCORES], opset_version=_OPSET, verbose=False
        )
    assert program is not None
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    model = program.model_proto
    del model.graph.value_info[:]  # shapes that hold only for sizes like the traced one
    return model


def _add_resizing(model: onnx.ModelProto, runner: Runner) -> None:
    graph, domain = model.graph, onnx_resizing.OPSET.domain
    sizes = {"side_px": runner.side_px, "size_multiple": runner.network.size_multiple}
    graph.initializer.extend(
        helper.make_tensor(name, TensorProto.INT64, [], [value]) for name, value in sizes.items()
    )
    graph.node.insert(
        0, helper.make_node("to_working_size", [IMAGE, *sizes], [_CELLS], domain=domain)
    )
    graph.node.append(helper.make_node("to_masks", [SCORES, IMAGE], [MASK], domain=domain))
    axes = ["batch", "height", "width"]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(IMAGE, TensorProto.UINT8, [*axes, 3]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info(MASK, TensorProto.UINT8, axes))
    model.functions.extend(function.to_function_proto() for function in onnx_resizing.FUNCTIONS)
    model.opset_import.append(helper.make_opsetid(domain, onnx_resizing.OPSET.version))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, and prints whole graphs when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
