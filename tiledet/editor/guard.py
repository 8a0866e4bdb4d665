"""Keeps other web sites out of a page that has no password."""

from collections.abc import Iterable

from flask import Flask, Response, abort, request

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: Flask, hosts: Iterable[str] | None = (LOOPBACK, "localhost")) -> None:
    """Make `app` answer only its own page, and only under the names `hosts`.

    Flask checks the name, against DNS rebinding. None leaves that check to the caller.
    """
    app.config["TRUSTED_HOSTS"] = None if hosts is None else list(hosts)
    app.before_request(_refuse_other_sites)
    app.after_request(_with_headers)


def _refuse_other_sites() -> None:
    """Browsers name the sender of every POST in Origin. Another site may still link to the page itself."""
    own = [f"{scheme}://{request.host}" for scheme in ("http", "https")]
    if request.headers.get("Origin", own[0]) not in own:
        abort(403)
    if request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        abort(403)


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
