"""One camera of a site: its model and its health, in its floor's coordinates and by its floor's clock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from tiledet.deploy.detector import load
from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.formats.frames import open_source
from tiledet.formats.source import Frame, Offline, Online, Source
from tiledet.live.events import Event
from tiledet.live.lookout import Health, Lookout
from tiledet.live.places import with_places
from tiledet.scene.scene import PERSON_HEIGHT, Scene
from tiledet.service.rooms import aligned
from tiledet.service.site import CameraEntry


class Report(NamedTuple):
    """What a camera has to say at `time`. `people` are in its frame's pixels and its floor's metres."""

    station: "Station"
    time: float
    health: Health
    news: list[Event]
    frame: Frame | None = None
    people: Detections | None = None


class Station:
    """A `Lookout` that was moved by its camera's alignment. It has no model until it is `loaded`.

    Attributes:
        scene: None without a model, and for ISM.
    """

    def __init__(self, entry: CameraEntry) -> None:
        self.entry, self.is_loaded = entry, False
        self.scene: Scene | None = None
        self._lookout, self._back = Lookout(lambda *_: Detections.nobody()), entry.alignment.inverse()

    @classmethod
    def loaded(cls, entry: CameraEntry, compiled: bool = True) -> "Station":
        station, detector = cls(entry), load(entry.model, compiled=compiled)
        if entry.scene and not detector.scene:
            raise InputError(f"{entry.model}: gives no floor positions, which zones and lines need")
        if detector.scene:
            own = replace(detector.scene, room=with_places(detector.scene, entry.scene))
            station.scene = aligned(own, entry.alignment)
        station._lookout, station.is_loaded = Lookout(detector.sightings()), True
        return station

    def take(self, item: Frame | Offline | Online, start: float = 0.0) -> Report:
        """Take in what the source gives, whose own time began at `start`."""
        item = replace(item, time=item.time + start + self.entry.time_offset)
        people, news = self._lookout.take(item)
        if people is not None:
            positions = self.entry.alignment(people.positions.numpy(force=True)).astype(np.float32)
            people = replace(people, positions=torch.from_numpy(positions))
        frame = item if isinstance(item, Frame) else None
        return Report(self, item.time, self._lookout.health, news, frame, people)

    @property
    def is_healthy(self) -> bool:
        return self._lookout.is_healthy

    @property
    def judges_all(self) -> bool:
        return self._lookout.judges_all

    @property
    def places(self) -> np.ndarray:
        return self.entry.alignment(self._lookout.places)

    def covers(self, points: np.ndarray) -> np.ndarray:
        return self._lookout.covers(self._back(points))

    def judges(self, points: np.ndarray) -> np.ndarray:
        return self._lookout.judges(self._back(points))

    def shows(self, points: np.ndarray) -> np.ndarray:
        """As `judges`, without the rim of tiles whose people are mostly outside the picture."""
        assert self.scene
        waists = np.column_stack([points, np.full(len(points), PERSON_HEIGHT / 2)])
        return self.judges(points) & self.scene.camera.sees(waists)


def source_of(entry: CameraEntry, scene: Scene | None = None) -> Source:
    """The camera's frames, no larger than a model of the `scene` has use for."""
    address = entry.source.get_secret_value()
    source = open_source(address, entry.fps, pixel_aspect=entry.pixel_aspect, trust=entry.trust)
    source.useful_size = scene.camera.size if scene else None
    return source
