"""The page and its API."""

import hashlib
import hmac
import io
import time
from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo

import cv2
import numpy as np
from flask import Flask, Response, abort, request, send_from_directory
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from tiledet.editor.guard import guard
from tiledet.errors import InputError
from tiledet.scene.overview import facing, floor_worth_mapping
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.service.history import open_history
from tiledet.service.metrics import site_metrics
from tiledet.service.periods import DAY, format_time, parse_step, parse_time, period_end, period_start
from tiledet.service.pictures import boxed, heat_picture
from tiledet.service.ration import Rationed
from tiledet.service.records import Outage
from tiledet.service.report import Row, rows, select, write_csv
from tiledet.service.service import Service

MAX_ROWS = 200_000
NOTICES = 20

Json = dict[str, Any]


def create_app(service: Service, *, password: str | None, hosts: Iterable[str]) -> Flask:
    """With a password, the page answers to any name. Without, only to `hosts`."""
    site, metrics = service.site, site_metrics(service.state)
    zone = site.timezone
    jpegs: dict[str, tuple[object, bytes]] = {}  # A frame is encoded once, however many look.
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.wsgi_app = Rationed(app.wsgi_app)  # type: ignore[method-assign, assignment]
    guard(app, None if password else hosts)
    if password:
        app.before_request(lambda: _ask_for(password))
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))

    def asked_range() -> tuple[float, float]:
        """Today, unless the request says otherwise."""
        now, start, end = time.time(), request.args.get("from"), request.args.get("to")
        return (
            parse_time(start, zone) if start else period_start(now, DAY, zone),
            parse_time(end, zone) if end else period_end(now, DAY, zone),
        )

    def asked_rows() -> list[Row]:
        typed = request.args.get("step", "1h")
        step = None if typed == "all" else parse_step(typed)
        with open_history(site.store, zone) as history:
            chosen = select(history, request.args.getlist("floor"), request.args.getlist("kind"))
            return list(rows(history, chosen, *asked_range(), step, MAX_ROWS))

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/static/dom.js")
    def editors_dom_script() -> Response:
        return send_from_directory("../editor/static", "dom.js")

    @app.get("/api/state")
    def state() -> Json:
        return service.state()

    @app.get("/api/counts")
    def counts() -> Json:
        return {"timezone": str(zone), "rows": [row._asdict() for row in asked_rows()]}

    @app.get("/api/counts.csv")
    def counts_csv() -> Response:
        write_csv(asked_rows(), file := io.StringIO())
        saved_as = {"Content-Disposition": "attachment; filename=counts.csv"}
        return Response(file.getvalue(), mimetype="text/csv", headers=saved_as)

    @app.get("/api/notices")
    def notices() -> Json:
        with open_history(site.store, zone) as history:
            outages = [_dated(outage, zone) for outage in history.outages(*asked_range(), NOTICES)]
            return {"outages": outages, "alerts": history.alerts(*asked_range(), NOTICES)}

    @app.get("/api/plan")
    def plan() -> Json:
        floors = {
            name: _plan(floor.room, floor.scenes) | {"capacity": site.floors[name].capacity}
            for name, floor in service.run.floors.items()
        }
        return {"name": site.name, "floors": floors}

    @app.get("/api/camera.jpg")
    def camera_picture() -> Response:
        camera = request.args["camera"]
        frame, people = service.run.pictures.get(camera) or abort(404)
        encoded, jpeg = jpegs.get(camera, (None, b""))
        if encoded is not frame:
            jpegs[camera] = frame, (jpeg := boxed(frame.image, people))
        return Response(jpeg, mimetype="image/jpeg")

    @app.get("/api/heat.jpg")
    def heat() -> Response:
        camera = site.camera(request.args["camera"])
        scene = service.run.floors[camera.floor].scenes.get(camera.id) or abort(404)
        with open_history(site.store, zone) as history:
            squares = history.heat(camera.floor, *asked_range())
        return Response(heat_picture(scene, squares), mimetype="image/jpeg")

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(generate_latest(metrics), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    def health() -> tuple[Json, int]:
        return ({"status": "cannot store"}, 503) if service.store_problem else ({"status": "ok"}, 200)

    return app


def _ask_for(password: str) -> Response | None:
    """HTTP's basic scheme, with any user name: browsers, curl and Prometheus all speak it."""
    given = (request.authorization and request.authorization.password) or ""
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, password))
    if hmac.compare_digest(*digests) or request.path == "/healthz":
        return None
    challenge = {"WWW-Authenticate": 'Basic realm="tiledet", charset="UTF-8"'}
    return Response("This page needs its password, with any user name.", 401, challenge, "text/plain")


def _dated(outage: Outage, zone: ZoneInfo) -> Json:
    end = outage.end and format_time(outage.end, zone)
    return outage._asdict() | {"start": format_time(outage.start, zone), "end": end}


def _plan(room: Room, scenes: dict[str, Scene]) -> Json:
    """What the page draws of a floor."""
    cameras = {name: scene.camera for name, scene in scenes.items()}
    seen = [] if room.floor else [point for each in cameras.values() for point in floor_worth_mapping(each)]
    return {
        **room.model_dump(include={"tables", "benches", "obstacles", "zones", "lines"}),
        "seats": [seat.model_dump() for seat in room.all_seats],
        "outline": cv2.convexHull(np.array(seen, np.float32))[:, 0].tolist() if seen else room.floor or [],
        "cameras": {
            name: {"position": camera.centre[:2].tolist(), "heading_deg": np.degrees(facing(camera))}
            for name, camera in cameras.items()
        },
    }
