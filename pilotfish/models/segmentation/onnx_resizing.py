# mypy: ignore-errors
"""The two ends of an exported graph, in ONNX Script: to the working size, and back to a mask.

Their branches and loops depend on the picture, so they cannot be traced from torch. Each function
names the one that it mirrors. The bodies are compiled, not run, and their values are all tensors.
"""

from onnx import TensorProto
from onnxscript import FLOAT, INT32, INT64, UINT8, script, values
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
def two_rows(maps: TensorType, count: INT64) -> tuple[INT32, INT32]:
    """The two old rows that make each of `count` new ones, times their weights in 2048ths."""
    length = op.Shape(maps)[1]
    scale = op.Cast(count, to=TensorProto.DOUBLE) / op.Cast(length, to=TensorProto.DOUBLE)
    places = op.Cast(op.Range(0, count, 1), to=TensorProto.DOUBLE)
    first = op.Cast(places * (1 / scale), to=TensorProto.INT64)
    beyond = places + 1 - op.Cast(first + 1, to=TensorProto.DOUBLE) * scale
    beyond = op.Relu(op.Cast(beyond, to=TensorProto.FLOAT))
    share = op.Unsqueeze(beyond - op.Floor(beyond), [1, 2])
    upper = op.Cast(op.Gather(maps, first, axis=1), to=TensorProto.INT32)
    lower = op.Cast(op.Gather(maps, op.Min(first + 1, length - 1), axis=1), to=TensorProto.INT32)
    upper = upper * op.Cast(op.Round((1 - share) * 2048), to=TensorProto.INT32)
    lower = lower * op.Cast(op.Round(share * 2048), to=TensorProto.INT32)
    return upper, lower


@script(OPSET)
def stretch(image: UINT8, target: INT64) -> FLOAT:
    """OpenCV's INTER_AREA where one side grows: a linear filter, in its own fixed point.

    Its rounding is not even, and a network notices that on up to 0.5% of pixels.
    """
    left, right = two_rows(op.Transpose(image, perm=[0, 2, 1, 3]), target[1])
    upper, lower = two_rows(op.Transpose((left + right) / 16, perm=[0, 2, 1, 3]), target[0])
    return op.Cast((upper / 65536 + lower / 65536 + 2) / 4, to=TensorProto.FLOAT)


@script(OPSET)
def average_rows(maps: TensorType, count: INT64) -> FLOAT:
    """From ``(N, H, W, 3)`` to ``(N, count, W, 3)``: each old row counts as far as it overlaps."""
    length = op.Shape(maps)[1]
    taps = length / count + 2
    starts = op.Range(0, count, 1) * length  # in units of 1 / count of an old row
    first = starts / count
    total = op.Constant(value_float=0.0)
    for tap in range(taps):
        row = first + tap
        overlap = op.Min(starts + length, (row + 1) * count) - op.Max(starts, row * count)
        weight = op.Relu(op.Cast(overlap, to=TensorProto.FLOAT)) / op.CastLike(length, total)
        taken = op.Cast(op.Gather(maps, op.Min(row, length - 1), axis=1), to=TensorProto.FLOAT)
        total = total + taken * op.Unsqueeze(weight, [1, 2])
    return total


@script(OPSET)
def to_working_size(image: UINT8, side_px: INT64, multiple: INT64) -> UINT8:
    """As `frames.resize`, to the shape ``(N, rows, multiple, columns, multiple, 3)``."""
    size = op.Shape(image, start=1, end=3)
    target = working_size(size, side_px, multiple)
    shrinking = target[0] * target[1] < size[0] * size[1]
    if op.And(shrinking, op.Or(target[0] > size[0], target[1] > size[1])):
        pixels = stretch(image, target)
    elif shrinking:
        lower = op.Transpose(average_rows(image, target[0]), perm=[0, 2, 1, 3])
        pixels = op.Transpose(average_rows(lower, target[1]), perm=[0, 2, 1, 3])
        halved = op.And(2 * target[0] == size[0], 2 * target[1] == size[1])
        pixels = pixels + op.Cast(halved, to=TensorProto.FLOAT) / 8  # then OpenCV rounds ties up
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


FUNCTIONS = working_size, two_rows, stretch, average_rows, to_working_size, to_mask, to_masks
