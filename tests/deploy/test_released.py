"""Models saved by each release, with what they found in a synthetic frame. These files never change."""

import json
from pathlib import Path

import numpy as np
import pytest

import tiledet
from tiledet.formats.frames import read_image

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("name", ["tiles-1", "tiles-2", "tiles-3", "tiles-4", "ism-1", "ism-4"])
def test_a_released_model_still_finds_what_it_did(name):
    expected = json.loads((RELEASED / f"{name}.json").read_text())
    people = tiledet.load(RELEASED / f"{name}.tiledet", compiled=False)(read_image(RELEASED / f"{name}.png"))
    assert len(expected["boxes"]) > 0
    np.testing.assert_allclose(people.boxes, expected["boxes"], atol=1)
    np.testing.assert_allclose(people.scores, expected["scores"], atol=0.02)
    assert people.seat_names == expected["seats"]


@pytest.mark.parametrize("name", ["tiles-1", "tiles-2"])
def test_a_model_from_before_night_training_reports_the_night(name):
    frame = read_image(RELEASED / f"{name}.png")
    night = (0.3 * frame + np.random.default_rng(0).normal(0, 8, frame.shape)).clip(0, 255).astype(np.uint8)
    with pytest.raises(tiledet.Unreadable, match="too dark"):
        tiledet.load(RELEASED / f"{name}.tiledet", compiled=False)(night)
