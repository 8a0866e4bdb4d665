"""YAML and JSON as people write them, read so that a mistake can be reported with its line."""

import difflib
import warnings
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError

from tiledet.errors import InputError
from tiledet.formats.text import read_text

MAX_BYTES = 500_000
MAX_VALUES = 100_000

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


read_document = partial(read_text, max_bytes=MAX_BYTES)


class Document:
    """`data` holds dicts, lists and strings. Scalars stay as typed, so the id 007 is not the number 7.

    A key without a value counts as absent.
    """

    def __init__(self, text: str, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {}
        try:
            with warnings.catch_warnings(action="ignore"):
                root = YAML(typ="safe", pure=True).compose(text)
            self.data: Any = None if root is None else self._plain(root, ())
        except InputError:
            raise
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:  # ruamel raises them all
            mark = getattr(error, "problem_mark", None)
            where = f"{path}:{mark.line + 1}" if mark else path
            cause = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise InputError(f"{where}: is not valid YAML or JSON: {cause}") from None
        except RecursionError:
            raise InputError(f"{path}: is nested too deeply") from None

    def error(self, place: Place, cause: str) -> InputError:
        """For example `scene.yaml:12: seats[3].position: <cause>`."""
        known = next((place[:end] for end in range(len(place), 0, -1) if place[:end] in self._lines), ())
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        return InputError(f"{self.path}:{self._lines.get(known, 1)}: {name.removeprefix('.')}: {cause}")

    def validate(self, model: type[Model], values: Any, place: Place = ()) -> Model:
        """Check `values`, which stand at `place` in the file, and raise their first mistake."""
        try:
            return model.model_validate(values)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        steps = first["loc"]
        for index, step in enumerate(steps, 1):
            # A tagged union adds its tag as a step, which the file does not have.
            if (*place, step) in self._lines or index == len(steps):
                place = (*place, step)
        if first["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(place[-1]).lower(), _keys(model), n=1)
            raise self.error(place, "unknown key" + "".join(f"; did you mean {key}?" for key in close))
        if first["type"].startswith("union_tag"):
            raise self.error(place, "needs a shape: box, cylinder, wall or mesh")
        if first["type"] == "missing":
            raise self.error(place, "is missing")
        cause = (
            first["msg"].removeprefix("Value error, ").replace("Input should", "should").split(", unable")[0]
        )
        raise self.error(
            place, f"{cause}, not {first['input']!r}" if isinstance(first["input"], str) else cause
        )

    def _plain(self, node: Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:  # Aliases can blow up a small file.
            raise InputError(f"{self.path}: holds more than {MAX_VALUES:,} values")
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, MappingNode):
            return None if node.tag == "tag:yaml.org,2002:null" else node.value
        values: dict[str, Any] = {}
        for key, value in node.value:
            name = key.value if isinstance(key.value, str) else "?"
            self._lines[*place, name] = key.start_mark.line + 1
            if name in values:
                raise self.error((*place, name), "is given twice")
            values[name] = self._plain(value, (*place, name))
        if isinstance(values.get("<<"), dict):
            values = values.pop("<<") | values
        return {name: value for name, value in values.items() if value is not None}


def _keys(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    return [key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", {})]
