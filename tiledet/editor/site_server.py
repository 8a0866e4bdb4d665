"""The server of the page that aligns a site's cameras by spots of floor that two of them see."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request
from pydantic import Field

from tiledet.editor.ground import gridded_floor
from tiledet.editor.messages import for_page
from tiledet.editor.web import editor_of, send_picture
from tiledet.editor.wireframes import draw_grid, finite
from tiledet.errors import InputError
from tiledet.scene.room import Entry, Point
from tiledet.scene.scene import Scene
from tiledet.tracking.alignment import Alignment, fit_alignment

WORST_MISS = 0.5  # metres: beyond this, two cameras would report one person as two
MAX_PAIRS = 100


@dataclass(frozen=True)
class SiteCamera:
    floor: str
    scene: Scene


class Pairs(Entry):
    """Each pair is a pixel of `camera`, and the pixel of `reference` that shows the same spot of floor."""

    camera: str
    reference: str
    pairs: list[tuple[Point, Point]] = Field(max_length=MAX_PAIRS)


@dataclass(frozen=True)
class PairFit:
    """`errors` (N,) are in metres. `problem` is why the alignment must not be saved."""

    alignment: Alignment | None = None
    errors: np.ndarray | None = None
    problem: str | None = None
    wrong_pair: int | None = None


def create_site_app(
    path: Path,
    cameras: Mapping[str, SiteCamera],
    read_alignments: Callable[[], Mapping[str, Alignment]],
    save_alignment: Callable[[str, Alignment], None],
) -> Flask:
    """The editor of the site file `path`, which the two functions read and write."""
    app = editor_of(path, "site.html")

    def fitted() -> tuple[Pairs, PairFit]:
        asked = Pairs.model_validate(request.json)
        own, other = (cameras.get(name) or abort(404) for name in (asked.camera, asked.reference))
        pixels = np.reshape(asked.pairs, (-1, 2, 2))
        shared = read_alignments()[asked.reference](other.scene.camera.to_floor(pixels[:, 1]))
        return asked, fit_pairs(own.scene.camera.to_floor(pixels[:, 0]), shared)

    @app.post("/api/open")
    def describe() -> dict[str, Any]:
        views = [
            {"id": name, "floor": each.floor, "size": each.scene.camera.size}
            for name, each in cameras.items()
        ]
        return {"name": str(path), "cameras": views}

    @app.get("/background/<int:index>.jpg")
    def background(index: int) -> Response:
        return send_picture(
            [*cameras.values()][index].scene.background if index < len(cameras) else abort(404)
        )

    @app.post("/api/view")
    def view() -> dict[str, Any]:
        """The floor's grid on both pictures, by the fit or else by the file, and the fit's errors."""
        asked, fit = fitted()
        alignments = {**read_alignments(), **({asked.camera: fit.alignment} if fit.alignment else {})}
        grids = [_grid(cameras[name].scene, alignments[name]) for name in (asked.camera, asked.reference)]
        return {
            "grids": grids,
            "errors": None if fit.errors is None else finite(fit.errors),
            "alignment": fit.alignment and fit.alignment.model_dump(),
            "problem": fit.problem and for_page(fit.problem, path),
            "wrong_pair": fit.wrong_pair,
        }

    @app.post("/api/save")
    def save() -> dict[str, Any]:
        asked, fit = fitted()
        if fit.problem or not fit.alignment or len(asked.pairs) < 3:
            raise InputError(fit.problem or "three points are needed, as two always fit and show no error")
        save_alignment(asked.camera, fit.alignment)
        return {}

    return app


def fit_pairs(own: np.ndarray, shared: np.ndarray) -> PairFit:
    """Fit floor points (N, 2) of a camera to the floor's (N, 2). Leaving each out finds a wrong one."""
    if (is_lost := np.isnan(own + shared).any(1)).any():
        return PairFit(
            problem=f"point {is_lost.argmax() + 1} is above the horizon", wrong_pair=int(is_lost.argmax())
        )
    if len(own) < 2:
        return PairFit()
    try:
        alignment, errors = fit_alignment(own, shared)
    except InputError as error:
        return PairFit(problem=str(error))
    trials = []
    for index in range(len(own) if len(own) > 3 else 0):
        with suppress(InputError):
            others, rest = fit_alignment(np.delete(own, index, 0), np.delete(shared, index, 0))
            trials.append((rest.max(), index, others))
    if trials:
        misfit, index, others = min(trials, key=lambda trial: trial[0])
        misses = np.linalg.norm(others(own) - shared, axis=1)
        if misses[index] > max(WORST_MISS, 5 * misfit) and misfit < WORST_MISS:
            return PairFit(others, misses, f"point {index + 1} is not the same spot in both pictures", index)
    if errors.max() > WORST_MISS:
        cause = "check that they are on the floor, and each camera's calibration"
        return PairFit(alignment, errors, f"the points miss by up to {errors.max():.2f} m: {cause}")
    return PairFit(alignment, errors)


def _grid(scene: Scene, alignment: Alignment) -> str:
    """The shared floor's whole metres, as a path on this camera's picture."""
    seen = alignment(gridded_floor(scene.camera))
    return draw_grid(seen, scene.camera, alignment.inverse())
