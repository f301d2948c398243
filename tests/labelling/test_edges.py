import cv2
import numpy as np
import pytest
import torch

from pilotfish.errors import InputError
from pilotfish.labelling import edges

CPU = torch.device("cpu")


def disc(x, radius):
    return cv2.circle(np.zeros((200, 300), np.uint8), (x, 100), radius, 1, -1)


@pytest.mark.weights
def test_sam_moves_a_rough_edge_onto_the_object():
    rough, truth = disc(153, 52), disc(150, 50)
    refined = edges.load_refiner(CPU)(np.dstack([60 + 150 * truth] * 3), rough, np.ones((4, 4)))
    assert (refined != truth).sum() < 0.5 * (rough != truth).sum()


def test_only_doubtful_pixels_near_an_agreed_edge_change(monkeypatch):
    rough, image = disc(153, 50), np.zeros((200, 300, 3), np.uint8)

    def refined(seen, entropy):
        logits = seen.astype(np.float32) - 0.5
        monkeypatch.setattr(edges, "_segment", lambda _, __, regions: [logits] * len(regions))
        return edges.refine_edges(None, image, rough, np.full((2, 2), entropy))

    assert np.array_equal(refined(disc(150, 50) | disc(20, 9), entropy=0.9), disc(150, 50))
    assert np.array_equal(refined(disc(150, 50), entropy=0.1), rough)
    assert np.array_equal(refined(disc(200, 50), entropy=0.9), rough)


def test_without_weights_there_is_no_refiner_and_no_error(monkeypatch):
    def offline(_):
        raise InputError("no network")

    monkeypatch.setattr(edges, "load_sam", offline)
    assert edges.load_refiner(CPU) is None
