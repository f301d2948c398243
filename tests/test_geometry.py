import numpy as np
import pytest
from hypothesis import example, given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco
from scipy.ndimage import binary_dilation

from pilotfish.geometry import Box, Patch

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(masks)
@example(np.ones((3, 4), bool))
@example(np.zeros((3, 4), bool))
@example(np.array([[0, 1], [0, 0], [1, 0]], bool))
def test_rle_equals_pycocotools_both_ways(mask):
    height, width = mask.shape
    rle = Patch.from_mask(mask).to_rle(width, height)
    assert rle["counts"] == coco.encode(np.asfortranarray(mask))["counts"].decode()
    assert np.array_equal(Patch.from_rle(rle).within(Box(0, 0, width, height)), mask)


def test_small_mask_in_a_large_frame_keeps_its_place():
    patch = Patch.from_mask(np.random.default_rng(0).random((50, 70)) > 0.4, x=3700, y=2000)
    restored = Patch.from_rle(patch.to_rle(3840, 2160))
    assert restored.box == patch.box == Box(3700, 2000, 70, 50)
    assert np.array_equal(restored.mask, patch.mask)


@given(arrays(bool, (2, 12, 15)))
def test_overlap_equals_that_of_full_masks(pair):
    assert Patch.from_mask(pair[0]).overlap(Patch.from_mask(pair[1])) == pair.all(axis=0).sum()


def test_box_iou():
    assert Box(0, 0, 2, 2).iou(Box(1, 0, 2, 2)) == pytest.approx(1 / 3)
    assert Box(0, 0, 2, 2).iou(Box(5, 5, 2, 2)) == 0


@given(arrays(bool, (2, 12, 15)).filter(lambda pair: pair.any(axis=(1, 2)).all()))
def test_union_and_dilation_equal_those_of_whole_frames(pair):
    first, second, frame = *map(Patch.from_mask, pair), Box(0, 0, 15, 12)
    assert np.array_equal(first.union(second).within(frame), pair.any(0))
    assert np.array_equal(first.dilated(1).within(frame), binary_dilation(pair[0]))
