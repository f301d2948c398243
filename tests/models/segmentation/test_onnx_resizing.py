"""The ends of an exported graph compute what the functions that they mirror do."""

import numpy as np
import onnx.inliner
import onnxruntime
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from pilotfish.media.frames import resize
from pilotfish.models.segmentation import onnx_resizing
from pilotfish.models.segmentation.runner import to_mask, working_size

UINT8, INT64, FLOAT = TensorProto.UINT8, TensorProto.INT64, TensorProto.FLOAT


def compiled(name, output_type, **input_types):
    domain = onnx_resizing.OPSET.domain
    graph = helper.make_graph(
        [helper.make_node(name, list(input_types), ["result"], domain=domain)],
        name,
        [helper.make_tensor_value_info(*one, None) for one in input_types.items()],
        [helper.make_tensor_value_info("result", output_type, None)],
    )
    model = helper.make_model(
        graph,
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(domain, 1)],
        functions=[function.to_function_proto() for function in onnx_resizing.FUNCTIONS],
    )
    content = onnx.inliner.inline_local_functions(model).SerializeToString()
    session = onnxruntime.InferenceSession(content)
    return lambda *values: session.run(
        None, dict(zip(input_types, map(np.asarray, values), strict=True))
    )[0]


@pytest.fixture(scope="module")
def to_working_size():
    return compiled("to_working_size", UINT8, image=UINT8, side_px=INT64, multiple=INT64)


def test_the_working_size_is_the_runners():
    size_of = compiled("working_size", INT64, size=INT64, side_px=INT64, multiple=INT64)
    random = np.random.default_rng(0)
    halves = [(7 * odd, 329) for odd in range(41, 101, 2)]
    for width, height in [*halves, *(2 ** random.uniform(0, 13, (1000, 2))).astype(int).tolist()]:
        for side_px, multiple in ((512, 14), (224, 32)):
            found = size_of([height, width], side_px, multiple)
            assert tuple(found[::-1]) == working_size(width, height, side_px, multiple)


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([14, 64]))
@example(1920, 1080, 14)
@example(320, 256, 14)  # one side grows, and the area shrinks
@example(319, 300, 14)  # one side shrinks, and the area grows
@example(336, 280, 14)  # the working size itself
@example(812, 812, 14)  # exactly twice that
@example(4000, 3, 14)
def test_pixels_are_within_a_level_of_opencvs(to_working_size, width, height, multiple):
    images = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    size = working_size(width, height, 400, multiple)
    expected = np.stack([resize(image, size) for image in images])
    found = to_working_size(images, 400, multiple)
    assert found.shape == (2, size[1] // multiple, multiple, size[0] // multiple, multiple, 3)
    errors = np.abs(found.reshape(expected.shape).astype(int) - expected)
    assert errors.max() <= 1
    assert errors.mean() < 0.05


@pytest.mark.parametrize(("width", "height"), [(1, 1), (5, 3), (9, 7), (301, 203)])
def test_each_mask_of_a_batch_is_the_runners(width, height):
    to_masks = compiled("to_masks", UINT8, scores=FLOAT, image=UINT8)
    scores = torch.randn(3, 250, 7, 9, generator=torch.Generator().manual_seed(0))
    scores[2] = 0  # a tie goes to the first class
    found = to_masks(scores.numpy(), np.zeros((3, height, width, 3), np.uint8))
    expected = np.stack([to_mask(one, width, height) for one in scores])
    assert found.shape == expected.shape
    assert (found == expected).mean() > 0.9999
