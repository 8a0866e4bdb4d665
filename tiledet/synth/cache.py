"""Arrays that are slow to make, kept on disk and shared between scenes and runs."""

import zipfile
from collections.abc import Callable

import numpy as np
from filelock import FileLock

from tiledet.formats.atomic import atomic_path
from tiledet.formats.cache import cache_folder, source_digest

Arrays = dict[str, np.ndarray]


def cached(name: str, make: Callable[[], Arrays], *, made_by: tuple[str, ...]) -> Arrays:
    """Return what `make` gives, from disk if the modules `made_by` have made it before as they stand."""
    path = cache_folder("renders") / f"{name}-{source_digest(*made_by)}.npz"
    with FileLock(path.with_suffix(".lock")):
        try:
            with np.load(path) as stored:
                return dict(stored)
        except (OSError, EOFError, ValueError, zipfile.BadZipFile):
            arrays = make()
        with atomic_path(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays
