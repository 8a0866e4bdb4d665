"""`tiledet edit`: serves the scene editor to this computer's browser."""

import argparse
import logging
import socket
import webbrowser
from pathlib import Path
from threading import Thread

from werkzeug.serving import make_server

from tiledet.editor.guard import LOOPBACK
from tiledet.editor.server import create_app
from tiledet.errors import InputError
from tiledet.scene.scene import scene_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", metavar="SCENE", type=Path, help="a scene.yaml or its folder")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(args: argparse.Namespace) -> None:
    app = create_app(scene_file(args.scene))
    try:
        listener = socket.create_server((LOOPBACK, args.port))
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {args.port}: {error}") from None
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # A drag makes many requests a second.
    with listener:
        server = make_server(LOOPBACK, args.port, app, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(address, flush=True)
        logging.getLogger(__name__).info("Edit the scene at that address. Ctrl-C stops the editor.")
        if not args.no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
