"""Changes values in YAML text and leaves every other character as it was typed.

Loading and dumping would indent the file anew, and drop the comments that hang on a deleted entry.
"""

import io
import json
import re
import sys
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode


def rewrite(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """The text of a mapping whose values are `old`, changed to hold `new`. No comment is lost.

    An alias shares its anchor's text, so a change to either reaches both: check the result.
    """
    source = _Source(text)
    return (
        source.result()
        if _change(source, _yaml().compose(source.text), old, new)
        else rewrite_whole(text, new)
    )


def rewrite_whole(text: str, new: dict[str, Any]) -> str:
    """A text that holds `new`, under all the comments of this one."""
    source = _Source(text)
    root = _yaml().compose(source.text)
    source.replace(_start(root), len(source.text), "".join(_pair(*item, 0) for item in new.items()))
    return source.result()


class _Source:
    """A text, and the replacements to make in it. Positions always count in the original."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        self._replacements: list[tuple[int, int, str]] = []
        comment = re.compile("#.*")
        self._comments = [
            found
            for before, after in pairwise(_yaml().scan(self.text))
            for found in comment.finditer(self.text, before.end_mark.index, after.start_mark.index)
        ]

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def next_line(self, position: int) -> int:
        return self.text.index("\n", position - 1) + 1

    def dash(self, item: Node) -> int:
        """Where the dash of a block sequence's item is."""
        position = self.text.rindex("-", 0, _start(item))
        while any(found.start() < position < found.end() for found in self._comments):
            position = self.text.rindex("-", 0, position)
        return position

    def insert(self, position: int, text: str) -> None:
        self._replacements.append((position, position, text))

    def replace(self, start: int, end: int, text: str) -> None:
        """Comments in the way move to lines of their own, above."""
        line = self.line_start(start)
        indent = self.text[line:end].removesuffix(self.text[line:end].lstrip())
        self.insert(line, "".join(f"{indent}{c[0]}\n" for c in self._comments if start <= c.start() < end))
        self._replacements.append((start, end, text))

    def remove(self, start: int, end: int) -> None:
        """With its lines, unless something comes before it on the first."""
        if not self.text[self.line_start(start) : start].strip():
            start, end = self.line_start(start), self.next_line(end)
        self.replace(start, end, "")

    def result(self) -> str:
        parts, done = [], 0
        for start, end, text in sorted(self._replacements, key=lambda each: each[:2]):
            parts += [self.text[done:start], text]
            done = max(done, end)
        return "".join([*parts, self.text[done:]]).replace("\n", self._newline)


def _change(source: _Source, node: Node, old: Any, new: Any) -> bool:
    """Make the change from within `node`, if its form allows that."""
    if old == new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(node, MappingNode):
        if node.flow_style and sorted(new) != sorted(key.value for key, _ in node.value):
            return False
        _change_mapping(source, node, old, new)
    elif isinstance(node, SequenceNode) and not node.flow_style:
        _change_block_sequence(source, node, old, new)
    elif isinstance(node, SequenceNode) and len(old) == len(new):
        for item in zip(node.value, old, new, strict=True):
            _set(source, *item)
    else:
        return False
    return True


def _set(source: _Source, node: Node, old: Any, new: Any) -> None:
    if not _change(source, node, old, new):
        source.replace(_start(node), _end(node), _flow(new))


def _change_mapping(source: _Source, node: MappingNode, old: dict, new: dict) -> None:
    written = {key.value: (key, value) for key, value in node.value}
    indent = node.value[0][0].start_mark.column
    for name, (key, value) in written.items():
        if name in old and name not in new:
            source.remove(_start(key), _pair_end(key, value))
        elif node.flow_style:
            _set(source, value, old.get(name), new[name])
        elif not _change(source, value, old.get(name), new.get(name)):
            end = _pair_end(key, value)
            first, rest = _pair(name, new[name], indent).lstrip().split("\n", 1)
            source.replace(_start(key), end, first)
            source.insert(source.next_line(end), rest)
    last_line = source.next_line(_pair_end(*node.value[-1]))
    for name, value in new.items():
        if name not in written and value != old.get(name):
            source.insert(last_line, _pair(name, value, indent))


def _change_block_sequence(source: _Source, node: SequenceNode, old: list, new: list) -> None:
    first = source.dash(node.value[0])
    position = source.line_start(first)
    indent = first - position
    matcher = SequenceMatcher(None, _keys(old), _keys(new), autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for index, value in zip_longest(range(old_start, old_end), new[new_start:new_end]):
            if index is not None:
                item = node.value[index]
                position = source.next_line(_end(item))
                if tag == "equal" or _is_revision(old[index], value):
                    _set(source, item, old[index], value)
                    continue
                source.remove(source.dash(item), _end(item))
            if value is not None:
                source.insert(position, _item(value, indent))


def _keys(items: list[Any]) -> list[tuple[str, int]]:
    """Each item's id, or lacking one its content, and how many of the same came before."""
    seen: Counter[str] = Counter()
    keys = []
    for item in items:
        name = item["id"] if isinstance(item, dict) and "id" in item else json.dumps(item, sort_keys=True)
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _is_revision(old: Any, new: Any) -> bool:
    """Whether `new` is `old` renamed or nudged, and so keeps its comments, rather than another entry."""
    if isinstance(old, dict) and isinstance(new, dict):
        return sum(old.get(key) != new.get(key) for key in old | new) == 1
    return new is not None


def _start(node: Node) -> int:
    return node.start_mark.index


def _end(node: Node) -> int:
    """The parser's own end of a block takes in the comments and blank lines that follow it."""
    if isinstance(node, SequenceNode) and not node.flow_style:
        return _end(node.value[-1])
    if isinstance(node, MappingNode) and not node.flow_style:
        return _pair_end(*node.value[-1])
    return node.end_mark.index


def _pair_end(key: Node, value: Node) -> int:
    """A key with no value ends at its colon."""
    return _end(key) + 1 if _start(value) == _end(value) else _end(value)


def _pair(name: str, value: Any, indent: int) -> str:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return f"{' ' * indent}{name}:\n" + "".join(_item(entry, indent + 2) for entry in value)
    return f"{' ' * indent}{name}: {_flow(value)}\n"


def _item(value: Any, indent: int) -> str:
    return f"{' ' * indent}- {_flow(value)}\n"


def _flow(value: Any) -> str:
    """A value on one line."""
    stream = io.StringIO()
    _yaml().dump([value], stream)
    return stream.getvalue().strip()[1:-1]


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml
