"""Text files as validated records: JSON, and tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo

from tiledet.errors import InputError
from tiledet.formats.text import read_text

SEPARATORS = "\t;, "  # the comma comes late, since it may be a decimal mark
MAX_TITLE_LINES = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")

Record = TypeVar("Record", bound=BaseModel)


def to_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. `TextCell` reads it back."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _from_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _plain_number(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    value = value.replace("\N{MINUS SIGN}", "-")
    return value.replace(",", ".") if info.context == "decimal comma" else value


_PLAIN = BeforeValidator(_plain_number)
Number = Annotated[float, Field(ge=-1e12, le=1e12, allow_inf_nan=False), _PLAIN]
Extent = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False), _PLAIN]
Whole = Annotated[int, Field(ge=-1, lt=2**63), _PLAIN]
FrameNumber = Annotated[int, Field(ge=1, lt=2**63), _PLAIN]
Flag = Annotated[bool, BeforeValidator(lambda value: re.sub(r"[.,]0+$", "", str(value)))]
Posture = Annotated[Literal["standing", "sitting"], BeforeValidator(lambda value: str(value).lower())]
TextCell = Annotated[str, AfterValidator(_from_cell)]


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """Turn a failed validation into one line: `place`, the field, the cause and the value."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if field and isinstance(fault["input"], str | int | float):
            cause += f" (found {fault['input']!r:.40})"
        raise InputError(": ".join(filter(None, [str(place), field, cause]))) from error


def read_table(path: Path, record: type[Record]) -> Iterator[Record]:
    """The rows under a header that names `record`'s fields, in any order. An empty cell is left out."""
    required = [name for name, field in record.model_fields.items() if field.is_required()]
    table = _rows(
        path, lambda cells: {*required} <= {*map(_column, cells)}, f"header ({', '.join(required)})"
    )
    header: list[str] = []
    for place, cells, context in table:
        names = [_column(cell) for cell in cells]
        if not header:
            header = names
            if repeated := [name for name in record.model_fields if header.count(name) > 1]:
                raise InputError(f"{place}: has two columns named {repeated[0]}")
        elif any(cells[len(header) :]):
            raise InputError(f"{place}: has {len(cells)} cells under a header of {len(header)}")
        elif names != header:  # files that were joined repeat it
            yield _validate(record, header, cells, place, context)
    if not header:
        raise InputError(f"{path}: is empty")


def read_numbers(path: Path, record: type[Record]) -> Iterator[Record]:
    """The rows of a table of numbers without a header, whose columns are `record`'s fields in order."""
    columns, usual = list(record.model_fields), 0
    for place, cells, context in _rows(path, _starts_with_numbers, "row of numbers"):
        # A line that was cut short must not pass for one without its optional columns.
        filled = max(index for index, cell in enumerate(cells, 1) if cell)
        usual = usual or min(filled, len(columns))
        if filled != usual:
            raise InputError(f"{place}: has {filled} cells, and {usual} are expected")
        yield _validate(record, columns, cells, place, context)


def _rows(
    path: Path, is_first: Callable[[list[str]], bool], wanted: str
) -> Iterator[tuple[str, list[str], str | None]]:
    """(place, cells, validation context) for each row with content, from the one that `is_first` accepts.

    That row also settles the separator, and what stands above it is a title.
    """
    text = read_text(path)
    if not text.strip():
        return
    lines = io.StringIO(text, newline=None).readlines()
    try:
        starts = (
            (index, separator)
            for index, line in enumerate(lines[:MAX_TITLE_LINES])
            for separator in SEPARATORS
            if is_first(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        )
        first, separator = next(starts, (0, ""))
        if not separator:
            raise InputError(f"{path}: has no {wanted} in its first {MAX_TITLE_LINES} lines")
        reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
        context = "decimal comma" if separator != "," else None
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path}, line {first + reader.line_num}", cells, context
    except csv.Error as error:
        raise InputError(f"{path}: is not a table: {error}") from error


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _starts_with_numbers(cells: list[str]) -> bool:
    return sum(bool(re.fullmatch(r"\s*-?\d+([.,]\d*)?(e[-+]?\d+)?\s*", cell)) for cell in cells) >= 3


def _validate(
    record: type[Record], columns: list[str], cells: list[str], place: str, context: str | None
) -> Record:
    with blaming(place):
        filled = {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
        return record.model_validate(filled, context=context)
