"""A person detector for fixed cameras that needs no labelled data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tiledet.deploy.detector import Detector as Detector
    from tiledet.deploy.detector import load as load
    from tiledet.detections import Detections as Detections
    from tiledet.draw.curves import plot_curves as plot_curves
    from tiledet.errors import CameraMoved as CameraMoved
    from tiledet.errors import InputError as InputError
    from tiledet.errors import Unreadable as Unreadable
    from tiledet.evaluation.metrics import score_best_scaling as score_best_scaling
    from tiledet.evaluation.metrics import score_boxes as score_boxes
    from tiledet.evaluation.metrics import score_floor as score_floor
    from tiledet.formats.camera_feed import CameraFeed as CameraFeed
    from tiledet.formats.frames import open_source as open_source
    from tiledet.formats.results import FrameResult as FrameResult
    from tiledet.formats.results import results_writer as results_writer
    from tiledet.formats.truth import Truth as Truth
    from tiledet.formats.truth import read_truth as read_truth
    from tiledet.live.events import Event as Event
    from tiledet.live.occupancy import Occupancy as Occupancy
    from tiledet.live.pictures import from_bgr as from_bgr
    from tiledet.live.watch import watch as watch
    from tiledet.service.run import SiteRun as SiteRun
    from tiledet.service.run import watch_site as watch_site
    from tiledet.service.site import load_site as load_site
    from tiledet.tracking.tracker import Tracker as Tracker

_HOMES = {
    "deploy.detector": ["Detector", "load"],
    "detections": ["Detections"],
    "draw.curves": ["plot_curves"],
    "errors": ["CameraMoved", "InputError", "Unreadable"],
    "evaluation.metrics": ["score_best_scaling", "score_boxes", "score_floor"],
    "formats.camera_feed": ["CameraFeed"],
    "formats.frames": ["open_source"],
    "formats.results": ["FrameResult", "results_writer"],
    "formats.truth": ["Truth", "read_truth"],
    "live.events": ["Event"],
    "live.occupancy": ["Occupancy"],
    "live.pictures": ["from_bgr"],
    "live.watch": ["watch"],
    "service.run": ["SiteRun", "watch_site"],
    "service.site": ["load_site"],
    "tracking.tracker": ["Tracker"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `tiledet --help` should not pay.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tiledet.{home}"), name)
    raise AttributeError(f"module 'tiledet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
