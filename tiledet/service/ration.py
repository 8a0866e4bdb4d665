"""Keeps viewers from starving detection, with which they share Python's one interpreter lock."""

import time
from collections.abc import Iterable
from threading import Lock
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

SHARE = 0.2
BURST = 1.0  # s of answering that a quiet spell saves up
SERVER_COST = 0.001  # s for a request outside the application


class Rationed:
    """WSGI middleware that answers one request at a time, and for no more than a `SHARE` of the time.

    The time is the wall clock's, so on a machine that is short of CPU the viewers get less of it too.
    """

    def __init__(self, app: WSGIApplication) -> None:
        self._app, self._turn = app, Lock()
        self._paid_off = -float("inf")  # when the time used so far will have been earned

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with self._turn:
            time.sleep(max(self._paid_off - BURST / SHARE - time.monotonic(), 0))
            began = time.monotonic()
            try:
                return self._app(environ, start_response)
            finally:
                cost = time.monotonic() - began + SERVER_COST
                self._paid_off = max(self._paid_off, began) + cost / SHARE
