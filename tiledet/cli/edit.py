"""`tiledet edit`: serves the editor of a scene or a site to this computer's browser."""

import argparse
import logging
import socket
import webbrowser
from functools import partial
from pathlib import Path
from threading import Thread

from flask import Flask
from werkzeug.serving import make_server

from tiledet.deploy.model_file import read_model
from tiledet.editor.draft import open_draft
from tiledet.editor.guard import LOOPBACK
from tiledet.editor.server import create_app
from tiledet.editor.site_server import SiteCamera, create_site_app
from tiledet.errors import InputError
from tiledet.formats.frames import has_same_aspect, open_source
from tiledet.scene.scene import Scene, load_scene, scene_file
from tiledet.service.site import CameraEntry, is_site, load_site, save_alignment
from tiledet.survey.footage import evenly, opening, sample, size_of
from tiledet.survey.scene_folder import write_frames

FRAMES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scene", metavar="SCENE|SITE", type=Path, help="a scene.yaml or its folder, or a site file to align"
    )
    parser.add_argument(
        "--frames", dest="source", metavar="SOURCE", help="add frames with people, from this camera's footage"
    )
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(args: argparse.Namespace) -> None:
    if not is_site(args.scene):
        app = _scene_app(scene_file(args.scene), args.source)
    elif args.source:
        raise InputError(f"{args.scene}: is a site, and --frames is for a scene")
    else:
        app = _site_app(args.scene)
    try:
        listener = socket.create_server((LOOPBACK, args.port))
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {args.port}: {error}") from None
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # A drag makes many requests a second.
    with listener:
        server = make_server(LOOPBACK, args.port, app, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(address, flush=True)
        logging.getLogger(__name__).info("The page is at that address. Ctrl-C stops the editor.")
        if not args.no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


def _scene_app(path: Path, footage: str | None) -> Flask:
    if footage:
        size, source = open_draft(path).size, open_source(footage)
        if not has_same_aspect(size_of(next(iter(source)).image), size):
            raise InputError(f"{source.name}: has another aspect than the scene, {size[0]}x{size[1]}")
        frames = sample(opening(source, "Choosing frames"), source.length, source.fps).runs
        write_frames(path.parent, {frames[n].number: frames[n].image for n in evenly(len(frames), FRAMES)})
    return create_app(path)


def _site_app(path: Path) -> Flask:
    site = load_site(path, to_run=False)
    sharing = [camera for camera in site.cameras if len(site.cameras_on(camera.floor)) > 1]
    if not sharing:
        raise InputError(f"{path}: has nothing to align; give the cameras of one room the same `floor`")
    return create_site_app(
        path,
        {camera.id: SiteCamera(camera.floor, _scene_of(camera)) for camera in sharing},
        lambda: {camera.id: camera.alignment for camera in load_site(path, to_run=False).cameras},
        partial(save_alignment, path),
    )


def _scene_of(camera: CameraEntry) -> Scene:
    """The model's own, in whose coordinates it reports. Before it is trained, the one that the site names."""
    if camera.scene and not camera.model.exists():
        return load_scene(camera.scene)
    if scene := read_model(camera.model)[1]:
        return scene
    raise InputError(f"{camera.model}: has no camera to align")
