"""What the editor's two web applications share."""

import hashlib
import io
from pathlib import Path

import numpy as np
from flask import Flask, Response, request, send_file
from PIL import Image
from pydantic import ValidationError

from tiledet.editor.guard import guard
from tiledet.editor.messages import for_page
from tiledet.errors import InputError


def editor_of(path: Path, page: str) -> Flask:
    """An application that serves `page`, and answers mistakes as `{"error": sentence}`.

    A page repeats the `X-File` header of its first answer in each request. So one that outlives its
    server cannot reach another file that is later edited on the same port.
    """
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 4_000_000
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.add_url_rule("/", "page", lambda: app.send_static_file(page))
    guard(app)
    for kind in (InputError, OSError, ValidationError):
        app.register_error_handler(kind, lambda error: ({"error": for_page(error, path)}, 400))
    identity = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]

    @app.before_request
    def refuse_pages_of_other_files() -> None:
        if request.headers.get("X-File", identity) != identity:
            raise InputError("the editor at this address now has another file open: start this one's again")

    @app.after_request
    def name_the_file(response: Response) -> Response:
        response.headers["X-File"] = identity
        return response

    return app


def send_picture(image: np.ndarray) -> Response:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=95)
    file.seek(0)
    return send_file(file, "image/jpeg")
