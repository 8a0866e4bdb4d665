"""Text files, with or without a byte-order mark."""

from pathlib import Path

from tiledet.errors import InputError


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """A UTF-8 file's text, with its line ends as they are."""
    with path.open("rb") as file:
        content = file.read(max_bytes and max_bytes + 1)
    if max_bytes and len(content) > max_bytes:
        raise InputError(f"{path}: is over {max_bytes // 1000} kB, too large for a file of its kind")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
