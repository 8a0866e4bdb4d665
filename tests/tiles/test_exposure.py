import cv2
import numpy as np
import pytest
import torch

from tiledet.tiles.exposure import Exposure, restored


def scenery(seed):
    """Plain patches of many tones, with a little grain."""
    rng = np.random.default_rng(seed)
    patches = cv2.resize(rng.uniform(30, 225, (9, 13, 3)), (320, 240), interpolation=cv2.INTER_NEAREST)
    return patches + rng.normal(0, 0.5, patches.shape)


def as_frame(values):
    return torch.from_numpy(values.round().clip(0, 255).astype(np.uint8))


def adopting(view):
    exposure = Exposure()
    exposure.adopt(as_frame(view))
    return exposure


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("top", "bottom", "haze", "noise"), [(0.3, 0.3, 20, 4), (0.1, 0.4, 200, 1)])
def test_night_and_fog_are_measured_and_undone(seed, top, bottom, haze, noise):
    view = scenery(seed)
    left = np.linspace(top, bottom, len(view))[:, None, None]
    murky = view * left + haze * (1 - left)
    reading = adopting(view)(as_frame(murky + np.random.default_rng(9).normal(0, noise, view.shape)))
    np.testing.assert_allclose(reading.contrast, [top, bottom], atol=0.04)
    assert reading.noise == pytest.approx(noise, rel=0.25)
    assert np.abs(restored(as_frame(murky), reading).numpy() - view).mean() < 6


def test_daylight_with_a_crowd_is_left_as_it_is():
    view = scenery(0)
    crowded = 0.9 * view
    for left in range(0, 320, 60):
        crowded[80:220, left : left + 20] = 50
    reading = adopting(view)(as_frame(crowded))
    assert torch.equal(restored(as_frame(crowded), reading), as_frame(crowded))
    assert reading.noise < 1


def test_black_bars_hide_neither_the_noise_nor_the_fog():
    view = scenery(1)
    murky = 0.25 * view + 150 + np.random.default_rng(0).normal(0, 3, view.shape)
    for picture in (view, murky):
        picture[:30] = picture[-30:] = 0
    reading = adopting(view)(as_frame(murky))
    assert reading.contrast.mean() == pytest.approx(0.25, abs=0.04)
    assert reading.noise == pytest.approx(3, rel=0.25)


def test_a_view_without_detail_reads_as_daylight():
    view = np.full((48, 64, 3), 128.0)
    np.testing.assert_allclose(adopting(view)(as_frame(view)).contrast, 1, atol=1e-3)


@pytest.mark.parametrize(("left", "haze"), [(0.04, 0), (0.04, 200)], ids=["night", "fog"])
def test_noise_does_not_pass_for_the_contrast_of_a_plain_view(left, haze):
    view = 120 + (scenery(0) - 120) / 4
    murky = left * view + haze * (1 - left) + np.random.default_rng(0).normal(0, 4, view.shape)
    assert adopting(view)(as_frame(murky)).contrast.mean() < 0.09
