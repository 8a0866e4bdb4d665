"""Keeps viewers from starving detection, with which they share Python's one interpreter lock."""

import time
from collections.abc import Iterable
from threading import Lock
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

SHARE = 0.2  # of a core
BURST = 1.0  # s of CPU that a quiet spell saves up
SERVER_COST = 0.001  # s of CPU for a request outside the application


class Rationed:
    """WSGI middleware under which requests wait once they have used more than their `SHARE` of the time."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app, self._lock = app, Lock()
        self._paid_off = -float("inf")  # when the CPU time used so far will have been earned

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        time.sleep(max(self._paid_off - BURST / SHARE - time.monotonic(), 0))
        before = time.thread_time()
        try:
            return self._app(environ, start_response)
        finally:
            cost = time.thread_time() - before + SERVER_COST
            with self._lock:
                self._paid_off = max(self._paid_off, time.monotonic()) + cost / SHARE
