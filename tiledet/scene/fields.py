"""The named values in a calibration file, whether it is YAML, JSON, XML or plain text."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from tiledet.errors import InputError
from tiledet.scene.document import Document, read_document

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
SEPARATORS = r'[\s,;\[\]()"]+'


class Fields:
    """Values by name, whatever its case, underscores and depth. The caller adds the file to errors."""

    def __init__(self, tree: dict[str, Any]) -> None:
        # Level by level, so that ROS's `width` hides its `roi.width`.
        self._values: dict[str, list[Any]] = {}
        level = [tree]
        while level:
            found = defaultdict(list)
            for name, value in (item for branch in level for item in branch.items()):
                found[_plain(name)].append(value.get("data", value) if isinstance(value, dict) else value)
            self._values = found | self._values
            level = [value for values in found.values() for value in values if isinstance(value, dict)]

    def find(self, *names: str) -> str | None:
        """The first of the names that has a value."""
        return next((name for name in names if self._leaves(name)), None)

    def word(self, *names: str) -> str:
        """In lower case; empty if absent."""
        name = self.find(*names)
        return "" if name is None else str(self._single(name)).strip('"').lower()

    def numbers(self, *names: str, counts: tuple[int, ...]) -> np.ndarray:
        """Flat, in row order, and as many as one of `counts`."""
        name = self.find(*names)
        if name is None:
            raise InputError(f"{names[0]} is missing")
        words = _words(self._single(name))
        for word in words:
            if not re.fullmatch(NUMBER, word) or abs(float(word)) > 1e12:
                raise InputError(f"{name}: {word[:30]!r} is not a usable number")
        if len(words) not in counts:
            raise InputError(f"{name}: has {len(words)} numbers, not {' or '.join(map(str, counts))}")
        return np.array([float(word) for word in words])

    def number(self, *names: str, default: float | None = None) -> float:
        if default is not None and not self.find(*names):
            return default
        return self.numbers(*names, counts=(1,))[0]

    def _leaves(self, name: str) -> list[Any]:
        return [value for value in self._values.get(_plain(name), []) if not isinstance(value, dict)]

    def _single(self, name: str) -> Any:
        first, *others = self._leaves(name)
        if any(other != first for other in others):
            raise InputError(f"{name}: is given more than once; keep one camera in the file")
        return first


def read_fields(path: Path) -> Fields:
    text = "\n".join(read_document(path).splitlines()).rstrip()
    if text.lstrip().startswith("<"):
        try:
            tree = _xml_tree(ElementTree.fromstring(text.lstrip()))
        except (ElementTree.ParseError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: is not valid XML: {error}") from None
    elif text.lstrip().startswith("{") or (_has_keys(text, ":") and not _has_keys(text, "=")):
        # Old OpenCV's header is not YAML, nor are JSON's tabs; and ROS ends a message with dashes.
        tree = Document(text.replace("%YAML:", "#").expandtabs(2).removesuffix("---"), path).data
    else:
        tree = _text_tree(text)
    return Fields(tree if isinstance(tree, dict) else {})


def _has_keys(text: str, sign: str) -> bool:
    return re.search(rf"^[ \t]*\w+[ \t]*{sign}", text, re.M) is not None


def _xml_tree(element: Element) -> Any:
    if len(element) == 0 and (element.text or "").strip():
        return (element.text or "").strip()
    return element.attrib | _without_loss([(child.tag, _xml_tree(child)) for child in element])


def _text_tree(text: str) -> dict[str, Any]:
    """`Key = value` lines. Rows of bare numbers continue a matrix, or else are the projection matrix."""
    entries: list[tuple[str, list[str]]] = []
    rows: list[str] = []
    current = rows
    for line in text.splitlines():
        name, equals, value = line.partition("#")[0].rpartition("=")
        words = _words(value)
        if equals:
            entries.append((name, words))
            current = words if len(words) != 1 else rows
        elif words and re.fullmatch(NUMBER, words[0]):
            current += words
    pairs = [(name, " ".join(words)) for name, words in entries]
    return _without_loss(pairs + [("projection_matrix", " ".join(rows))] * bool(rows))


def _without_loss(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keep repeated names apart by a suffix that `_plain` drops, so that a look-up finds the conflict."""
    return {name if name == "data" else f"{name}#{index}": value for index, (name, value) in enumerate(pairs)}


def _plain(name: str) -> str:
    return re.sub(r"#.*|[\W_]", "", name).lower()


def _words(value: Any) -> list[str]:
    if isinstance(value, list):
        return [word for item in value for word in _words(item)]
    return [word for word in re.split(SEPARATORS, str(value)) if word]
