"""Where renders and compiled code are kept, and how their names go stale."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder under `TILEDET_CACHE`, or under the user's cache folder."""
    folder = Path(os.environ.get("TILEDET_CACHE") or user_cache_path("tiledet")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def source_digest(*patterns: str) -> str:
    """A short hash of this package's files, such as "synth/poses.py" or "tiles/*.py"."""
    package = Path(__file__).parents[1]
    sources = (path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
