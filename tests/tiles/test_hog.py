import cv2
import numpy as np
import pytest
import torch

from tiledet.tiles.hog import Hog


def slow_histograms(image, cell, bins):
    """Dalal and Triggs's votes: each pixel's magnitude, shared linearly between the two nearest bins."""
    padded = np.pad(image, 1, mode="edge")
    histograms = np.zeros((image.shape[0] // cell, image.shape[1] // cell, bins))
    for y, x in np.ndindex(image.shape):
        dx, dy = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
        lower, share = divmod(np.arctan2(dy, dx) % np.pi / np.pi * bins, 1)
        histograms[y // cell, x // cell, int(lower) % bins] += np.hypot(dx, dy) * (1 - share)
        histograms[y // cell, x // cell, int(lower + 1) % bins] += np.hypot(dx, dy) * share
    return histograms / cell**2


def picture(seed, shape):
    return cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), 1.5) * 8


@pytest.mark.parametrize(("cell", "bins"), [(8, 9), (4, 8)])
def test_histograms_match_a_pixel_loop(cell, bins):
    image = picture(cell, (32, 24))
    found = Hog(cell, bins=bins).double().histograms(torch.from_numpy(image)[None])[0]
    np.testing.assert_allclose(found, slow_histograms(image, cell, bins), rtol=0.03, atol=1e-6)


def test_the_papers_settings_give_3780_features_that_match_slow_blocks():
    image = picture(0, (128, 64))
    cells, blocks = slow_histograms(image, 8, 9), []
    for y, x in np.ndindex(15, 7):
        block = cells[y : y + 2, x : x + 2].ravel()
        block = np.minimum(block / np.linalg.norm(block), 0.2)
        blocks.append(block / np.linalg.norm(block))
    found = Hog().double()(torch.from_numpy(image)[None]).flatten()
    assert len(found) == 3780
    np.testing.assert_allclose(found, np.concatenate(blocks), atol=0.01)


@pytest.mark.parametrize("block", [1, 2])
def test_gradcheck(block):
    images = torch.from_numpy(picture(1, (12, 12)))[None].requires_grad_()
    assert torch.autograd.gradcheck(Hog(4, block).double(), images)


@pytest.mark.parametrize("block", [1, 2])
def test_contrast_and_polarity_do_not_matter(block):
    hog, images = Hog(4, block, noise=1e-4), torch.from_numpy(picture(2, (16, 16)))[None].float()
    torch.testing.assert_close(hog(images), hog(5 - 3 * images), atol=1e-4, rtol=0)
