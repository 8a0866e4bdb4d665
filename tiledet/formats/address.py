"""Cameras' addresses as people type them, and how to speak of one without its password."""

import re
from urllib.parse import quote, urlsplit

from tiledet.errors import InputError

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp")
HIDDEN = "..."

_HOST = r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?"
_SIGNS = re.compile(
    rf"""
    (?:^\W*|^-\w|=)(?:[a-z][\w+.-]+://|(?:{"|".join(SCHEMES)})(?::|//))  # a scheme, maybe after an option
    | :[^/\\].*@ | \w\w:.*@  # user:password@, but not a drive's letter
    | \?.*= | (?:pass|passwd|password|pwd)=  # a query, or a password in the path
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def looks_like_address(text: str) -> bool:
    """Whether the text is a URL, or a mistyped one that may hold a secret."""
    return _SIGNS.search(text) is not None


def stream_url(text: str) -> str:
    """The URL as FFmpeg needs it. A password may hold any character, typed as it is."""
    scheme, _, rest = text.strip().partition("://")
    if scheme.lower() not in SCHEMES:
        raise InputError(
            f"{public_name(text)}: is no file, and an address must start with "
            + ", ".join(f"{each}://" for each in SCHEMES)
        )
    if login := re.fullmatch(rf"([^:/?#]*):(.*?)@({_HOST}(?:[/?].*)?)", rest, re.DOTALL):
        user, password, place = login.groups()
        if not re.match(r"\d+[/?]", password) and not user.startswith("["):  # or it is a host and its port
            rest = f"{quote(user, safe='%')}:{quote(password, safe='%')}@{place}"
    url = f"{scheme.lower()}://{rest}"
    try:
        _ = urlsplit(url).port
    except ValueError:  # whose text quotes what stands there
        raise InputError(f"{public_name(url)}: names no host and port; put the address in quotes") from None
    return url


def public_name(text: str) -> str:
    """Only the scheme, host and port: cameras take secrets in the path and the query too."""
    # An @ after the first slash may end a password with a slash in it, and then the host is not known.
    pattern = rf"([\w+.-]+://)(?:(?:[^/?#]*@)?({_HOST})(?:[/?#][^@]*)?|.*)"
    url = re.fullmatch(pattern, text.strip(), re.DOTALL)
    return url[1] + (url[2] or HIDDEN) if url else "the camera's address"


def hide_passwords(message: str) -> str:
    """Any text, with each URL's login left out. A path may have lost one of the URL's two slashes."""
    return re.sub(r"(?<=\w\w)(:[/\\]+)\S*@", rf"\1{HIDDEN}@", message)
