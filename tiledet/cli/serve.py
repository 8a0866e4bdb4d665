"""`tiledet serve`: a site's cameras, with a live page, lasting counts and MQTT."""

import logging
import os
import signal
import socket
from argparse import ArgumentParser, Namespace
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path
from threading import Thread

from tiledet.errors import InputError

PASSWORD_VARIABLE = "TILEDET_PASSWORD"
# Slow viewers cost a connection each, but no thread: waitress reads and writes for them in its own loop.
SERVER = {
    "connection_limit": 500,
    "channel_timeout": 30,
    "asyncore_use_poll": True,
    "max_request_body_size": 1024,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", metavar="SITE", type=Path)
    parser.add_argument(
        "--host",
        metavar="H",
        default="127.0.0.1",
        help=f"default: %(default)s; any other needs the site's password, or {PASSWORD_VARIABLE}",
    )
    parser.add_argument(
        "--port", metavar="N", type=int, default=8420, help="default: %(default)s; 0 takes any"
    )


def run(args: Namespace) -> None:
    try:
        _serve(args)
    except KeyboardInterrupt:  # Ctrl-C or SIGTERM, which is how a service ends
        # All is saved by now. Python's usual exit would abort if a thread were still inside torch or OpenCV.
        os._exit(0)


def _serve(args: Namespace) -> None:
    # Imported here, where a stop during the seconds that it takes is a clean one too.
    from waitress import create_server

    from tiledet.service.run import SiteRun
    from tiledet.service.service import Service
    from tiledet.service.site import load_site
    from tiledet.service.web import create_app

    site = load_site(args.site)
    password = site.password.get_secret_value() if site.password else os.environ.get(PASSWORD_VARIABLE)
    with (
        _listener(args.host, args.port, bool(password)) as listener,
        closing(Service(site, SiteRun(site, unattended=True))) as service,
    ):
        address, port, *_ = listener.getsockname()
        host = f"[{address}]" if ":" in address else address
        service.start()
        app = create_app(service, password=password, hosts=[host, "localhost"])
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # Requests queue by design.
        # The server has its own handle on the socket, and ends with the process.
        Thread(target=create_server(app, sockets=[listener.dup()], **SERVER).run, daemon=True).start()
        print(f"http://{host}:{port}/", flush=True)
        try:
            service.wait()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the last write short.


def _listener(host: str, port: int, has_password: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        if not has_password and not ip_address(address[0]).is_loopback:
            raise InputError(
                f"--host {host}: other machines could watch the cameras, so set a password:"
                f" {PASSWORD_VARIABLE} in the environment, or `password` in the site file"
            )
        return socket.create_server((address[0], port), family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"--host {host} --port {port}: {error}") from None
