"""The library's and the validator's complaints, in words for someone who looks at the page."""

import re
from pathlib import Path

from pydantic import ValidationError

LABELS = {
    "id": "name",
    "yaw_deg": "turn",
    "fov_deg": "field of view",
    "tilt_deg": "tilt down",
    "center": "centre",
    "base": "underside",
    "polygon": "outline",
    "left": "left side",
    "right": "right side",
    "metres": "length",
}
RULES = {
    "greater_than": "must be over {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than": "must be under {lt:g}",
    "less_than_equal": "must be at most {le:g}",
    "int_from_float": "must be a whole number",
    "missing": "needs a value",
    "float_type": "needs a number",
    "string_too_long": "may have up to {max_length} letters",
    "too_short": "needs at least {min_length} corners",
    "too_long": "may number up to {max_length}",
    "value_error": "is impossible: {error}",
}
# Advice on commands and options, which the library gives in a clause of its own.
COMMAND_LINE = re.compile(r"; [^;]*(`tiledet |(?<!\w)--\w)[^;]*")
YAML_PAIR = re.compile(r"`(\w+): ([^`]+)`")


def label(field: str) -> str:
    return LABELS.get(field, field.removesuffix("_deg").replace("_", " ")).capitalize()


def in_words(error: ValidationError) -> str:
    """For example `Height must be at most 3`."""
    first = error.errors()[0]
    field = next((step for step in reversed(first["loc"]) if isinstance(step, str)), "the value")
    return f"{label(field)} {RULES.get(first['type'], 'is not valid').format(**first.get('ctx', {}))}"


def for_page(error: Exception | str, scene: Path, with_line: bool = False) -> str:
    """A sentence without folders, commands or options.

    A mistake's place in the scene file is kept only `with_line`, for what has to be mended there.
    """
    if isinstance(error, ValidationError):
        error = in_words(error)
    elif isinstance(error, OSError):
        error = f"{error.filename}: {error.strerror}"
    text = COMMAND_LINE.sub("", str(error))
    if place := re.match(rf"{re.escape(str(scene))}:(\d+): ", text):
        where, cause = f"line {place[1]} of {scene.name}: ", text[place.end() :]
        text = where + cause if with_line else _with_entry_named(cause)
    text = re.sub(rf"(?<![^ ]){re.escape(str(scene.parent))}/", "", text)
    text = YAML_PAIR.sub(
        lambda pair: f"{pair[1]} ticked" if pair[2] == "true" else f"{pair[1]} {pair[2]}", text
    )
    starts_with_file = re.match(r"\S+\.\w+:", text)
    return (text if starts_with_file else text[:1].upper() + text[1:]).removesuffix(".") + "."


def _with_entry_named(text: str) -> str:
    """`lines[1]: starts ...` as `line 2 starts ...`, unless the cause has a subject."""
    place, _, cause = text.partition(": ")
    if not re.match(r"(is|has|starts|should|needs)\b", cause):
        return cause or text
    entry = re.match(r"(\w+?)(?:(?<=ch)e)?s\[(\d+)]", place)
    return f"{entry[1]} {int(entry[2]) + 1} {cause}" if entry else f"the {place} {cause}"
