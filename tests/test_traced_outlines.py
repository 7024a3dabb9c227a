"""Outlines that are traced from label images."""

import numpy as np
import pytest
from scipy import ndimage

from gonadia.annotations.layer import traced


def test_a_piece_with_a_spur_of_one_pixel_is_traced_whole():
    mask = np.zeros((3, 13), bool)
    mask[0], mask[1, 3:12], mask[2, 6:10] = True, True, True
    (outline,) = traced(mask)
    assert outline.area == pytest.approx(mask.sum(), rel=0.2)


def test_ragged_pieces_each_get_one_valid_outline():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 1) > 0.15
    outlines = traced(mask)
    assert all(outline.is_valid for outline in outlines)
    assert sum(outline.area for outline in outlines) > 0.9 * mask.sum()
