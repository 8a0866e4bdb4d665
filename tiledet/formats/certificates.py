"""Which cameras to believe over TLS: those that an authority vouches for, or whose certificate is on file."""

import base64
import re
import socket
import ssl
import urllib.request
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tiledet.errors import InputError

TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}


class Trust:
    """The machine's authorities or, in their place, the certificates in a PEM file."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._own = file, set[bytes]()
        if file:
            text = file.read_bytes().decode("ascii", "ignore")
            try:
                blocks = re.findall(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", text, re.DOTALL)
                self._own = {ssl.PEM_cert_to_DER_cert(block) for block in blocks}
                self._context()
            except (ssl.SSLError, ValueError) as error:
                raise InputError(f"{file}: holds no certificate in PEM form") from error

    def options(self, url: str, timeout: float) -> dict[str, str]:
        """FFmpeg's options for this URL, after a trial handshake, which may raise an `OSError`.

        FFmpeg does the check that counts. But it does not say why one fails, and it needs to be told the
        name in a camera's own certificate, which is seldom the camera's address.
        """
        # The wheel's GnuTLS looks for the authorities where only Red Hat keeps them.
        authorities = self._file or ssl.get_default_verify_paths().cafile
        options = {"tls_verify": "1"} | ({"ca_file": str(authorities)} if authorities else {})
        place = urlsplit(url)
        if place.scheme in TLS_PORTS:
            address = place.hostname, place.port or TLS_PORTS[place.scheme]
            with (
                socket.create_connection(address, timeout) as line,
                self._context().wrap_socket(line, server_hostname=place.hostname) as secure,
            ):
                if secure.getpeercert(binary_form=True) in self._own:
                    options["verifyhost"] = _name_in(secure.getpeercert())
        return options

    def fetch(self, url: str, timeout: float, is_own: bool, wishes: dict[str, str]) -> HTTPResponse:
        """Open a part of an HLS stream for FFmpeg, which does not hand its TLS options on to the parts."""
        place = urlsplit(url)
        if place.scheme not in ("http", "https"):
            raise ConnectionError("a playlist may name only its own kind of address")
        login, _, host = place.netloc.rpartition("@")
        request = urllib.request.Request(place._replace(netloc=host).geturl())
        if login:
            token = base64.b64encode(unquote(login).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        if "end_offset" in wishes:
            request.add_header("Range", f"bytes={wishes.get('offset', 0)}-{int(wishes['end_offset']) - 1}")
        context = self._context()
        context.check_hostname = not is_own
        return urllib.request.urlopen(request, timeout=timeout, context=context)

    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._file)
        context.check_hostname = self._file is None
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # a camera's own needs no issuer
        return context


def _name_in(certificate: Any) -> str:
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in certificate["subject"] for kind, name in part if kind == "commonName"]
    return names[0] if names else ""
