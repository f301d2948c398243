# mypy: ignore-errors
"""The two ends of an exported graph, in ONNX Script: to the working size, and back to a mask.

Their branches and loops depend on the picture, so they cannot be traced from torch. Each function
names the one that it mirrors. The bodies are compiled, not run, and their values are all tensors.
"""

from onnx import TensorProto
from onnxscript import BOOL, FLOAT, INT64, UINT8, script, values
from onnxscript import opset18 as op
from onnxscript.onnx_types import TensorType

from pilotfish.models.segmentation.runner import ENLARGE_TO_PX, MAX_ENLARGEMENT

OPSET = values.Opset("pilotfish", 1)


@script(OPSET)
def working_size(size: INT64, side_px: INT64, multiple: INT64) -> INT64:
    """As `runner.working_size`, but with sizes as (height, width)."""
    lengths = op.Cast(size, to=TensorProto.DOUBLE)
    side = op.Sqrt(lengths[0] * lengths[1])
    enlargement = op.Clip(ENLARGE_TO_PX / side, 1, MAX_ENLARGEMENT)
    scale = op.Min(op.Cast(side_px, to=TensorProto.DOUBLE) / side, enlargement)
    cells = op.Round(lengths * scale / op.Cast(multiple, to=TensorProto.DOUBLE))
    return op.Max(op.Cast(cells, to=TensorProto.INT64), 2) * multiple


@script(OPSET)
def second_taps(first: INT64, length: INT64, count: INT64) -> INT64:
    """The last old row that OpenCV reads for each new one, when it reads two.

    That is the one after `first`, or the one before if OpenCV's floating point falls just short.
    """
    step = 1 / (op.Cast(count, to=TensorProto.DOUBLE) / op.Cast(length, to=TensorProto.DOUBLE))
    places = op.Cast(op.Range(0, count, 1), to=TensorProto.DOUBLE) * step
    return op.Where(op.Cast(places, to=TensorProto.INT64) < first, first - 1, first + 1)


@script(OPSET)
def average_rows(maps: TensorType, count: INT64, two_taps: BOOL) -> FLOAT:
    """From ``(N, H, W, 3)`` to ``(N, count, W, 3)``: each old row counts as far as it overlaps.

    With `two_taps`, the second old row of each new one stands in for all that follow it.
    """
    length = op.Shape(maps)[1]
    taps = length / count + 2
    starts = op.Range(0, count, 1) * length  # in units of 1 / count of an old row
    first = starts / count
    last = op.Min(op.Where(two_taps, second_taps(first, length, count), length), length - 1)
    total = op.Constant(value_float=0.0)
    for tap in range(taps):
        row = first + tap
        overlap = op.Min(starts + length, (row + 1) * count) - op.Max(starts, row * count)
        weight = op.Relu(op.Cast(overlap, to=TensorProto.FLOAT)) / op.CastLike(length, total)
        taken = op.Cast(op.Gather(maps, op.Min(row, last), axis=1), to=TensorProto.FLOAT)
        total = total + taken * op.Unsqueeze(weight, [1, 2])
    return total


@script(OPSET)
def to_working_size(image: UINT8, side_px: INT64, multiple: INT64) -> UINT8:
    """As `frames.resize`, to the shape ``(N, rows, multiple, columns, multiple, 3)``."""
    size = op.Shape(image, start=1, end=3)
    target = working_size(size, side_px, multiple)
    if target[0] * target[1] < size[0] * size[1]:
        two_taps = op.Or(target[0] > size[0], target[1] > size[1])  # as OpenCV, if one side grows
        lower = op.Transpose(average_rows(image, target[0], two_taps), perm=[0, 2, 1, 3])
        pixels = op.Transpose(average_rows(lower, target[1], two_taps), perm=[0, 2, 1, 3])
    else:
        planes = op.Cast(op.Transpose(image, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        # Between two transposes, ONNX Runtime would pick a kernel that can shrink neither side.
        single = op.Reshape(planes, op.Concat([-1, 1], size, axis=0))
        larger = op.Resize(single, None, None, target, mode="cubic", axes=[2, 3])
        restacked = op.Reshape(larger, op.Concat([-1, 3], target, axis=0))
        pixels = op.Transpose(restacked, perm=[0, 2, 3, 1])
    cells, cell = target / multiple, op.Unsqueeze(multiple, [0])
    batch, colours = op.Shape(image, end=1), op.Shape(image, start=3)
    grid = op.Concat(batch, cells[0:1], cell, cells[1:2], cell, colours, axis=0)
    return op.Reshape(op.Cast(op.Clip(op.Round(pixels), 0.0, 255.0), to=TensorProto.UINT8), grid)


@script(OPSET)
def to_mask(scores: FLOAT, size: INT64) -> UINT8:
    """As `runner.to_mask`, from ``(1, classes, h, w)`` to ``(1, height, width)``."""
    winners, _, _places, _counts = op.Unique(op.ArgMax(scores, axis=1))
    shape = op.Concat([1, 1], size, axis=0)
    mask = op.Cast(0, to=TensorProto.UINT8)
    best = op.Constant(value_float=-3.4e38)
    count = op.Size(winners)
    for place in range(count):
        number = op.Gather(winners, op.Unsqueeze(place, [0]))
        enlarged = op.Resize(op.Gather(scores, number, axis=1), None, None, shape, mode="linear")
        mask = op.Where(enlarged > best, op.Cast(number, to=TensorProto.UINT8), mask)
        best = op.Max(best, enlarged)
    return op.Reshape(op.Expand(mask, shape), shape[1:4])


@script(OPSET)
def to_masks(scores: FLOAT, image: UINT8) -> UINT8:
    """From ``(N, classes, h, w)`` to ``(N, H, W)``, one picture at a time."""
    size = op.Shape(image, start=1, end=3)
    count = op.Shape(image)[0]
    masks = op.SequenceEmpty(dtype=TensorProto.UINT8)
    for place in range(count):
        masks = op.SequenceInsert(masks, to_mask(op.Gather(scores, op.Unsqueeze(place, [0])), size))
    return op.ConcatFromSequence(masks, axis=0)


FUNCTIONS = working_size, second_taps, average_rows, to_working_size, to_mask, to_masks
