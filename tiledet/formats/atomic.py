"""Outputs that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tiledet.errors import InputError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename not in (None, str(scratch)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def refuse_overwriting(output: Path, *inputs: Path | str) -> None:
    """Raise if `output` is one of the files that the command reads, under any name."""
    for source in inputs:
        if output.exists() and Path(source).exists() and output.samefile(source):
            raise InputError(f"{output}: is also an input, so choose another output")
