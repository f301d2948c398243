"""CSV files: reading them as people and spreadsheets save them, and writing our own."""

import csv
import math
import numbers
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from pilotfish.errors import InputError
from pilotfish.utils.files import write_text

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
BLANK_NUMBERS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}

_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.250 or 1,250
_DECIMAL = re.compile(r"[+-]?(?=.?\d)\d*([.,])\d*(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(
    rf"^(?!{_AMBIGUOUS.pattern}$)[+-]?[1-9]\d{{0,2}}([., '])\d{{3}}(\1\d{{3}})*((?!\1)[.,]\d+)?$"
)
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def column_key(name: str) -> str:
    """Reduce a column name to its letters and digits, so that "Track ID" finds ``track_id``."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    """The rows below a CSV file's header, with their lines. Columns are found by `column_key`."""

    path: Path
    columns: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.columns)

    def first_of(self, columns: Sequence[str]) -> str:
        """The first of several names that the table has, else the first."""
        return next((column for column in columns if column in self), columns[0])

    def error(self, row: int, problem: str) -> InputError:
        """An error to raise about a row (counted from 0), naming the file and the line."""
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    def texts(self, column: str) -> list[str]:
        """A column's text, stripped and in NFC; empty strings where the column is absent."""
        cells = self._cells(column)
        for row, cell in enumerate(cells):
            if "\ufffd" in cell:
                raise self.error(
                    row, f"{column} is {cell!r}, which is not UTF-8. Save the file as CSV UTF-8."
                )
        return [unicodedata.normalize("NFC", unescaped(c)) for c in cells]

    def numbers(self, column: str, *, allow_blank: bool = False) -> np.ndarray:
        """A column as finite floats. `allow_blank` gives NaN for empty cells and absent columns."""
        import pandas as pd  # slow to import

        cells = pd.Series(self._cells(column), dtype=object)
        texts = cells.drop_duplicates().map(_plain).astype(object)  # logs repeat their values
        for row, text in texts[texts.str.fullmatch(_AMBIGUOUS)].items():
            if text[-4] != self._decimal_mark:
                raise self.error(
                    row,
                    f"{column} is {text!r}, which could mean {text.replace(',', '.')} or "
                    f"{text[:-4] + text[-3:]}. Save the file with one decimal mark and no "
                    "thousands separators.",
                )
        texts = texts.str.replace(_THOUSANDS, lambda m: m[0].replace(m[1], ""), regex=True)
        texts = texts.str.replace(",", ".")
        valid = np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))
        for row in texts.index[~valid & ~texts.isin(BLANK_NUMBERS if allow_blank else ())]:
            shown = repr(cells[row]) if cells[row] else "empty"
            raise self.error(row, f"{column} is {shown}. Give a plain number, without a unit.")
        values = np.array(texts.where(valid), float)  # to_numeric rounds the last digits
        return values[cells.factorize()[0]]

    def integers(self, column: str) -> np.ndarray:
        """A column of whole numbers, with no blanks."""
        values = self.numbers(column)
        for row in np.flatnonzero((values != np.round(values)) | (np.abs(values) > 2**53)):
            raise self.error(int(row), f"{column} is {values[row]:g}. Give a whole number.")
        return values.astype(np.int64)

    def _cells(self, column: str) -> list[str]:
        key = column_key(column)
        found = [index for index, name in enumerate(self.columns) if column_key(name) == key]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {column}. Keep one.")
        return [row[found[0]].strip() if found else "" for row in self.rows]

    @cached_property
    def _decimal_mark(self) -> str:
        """That of the unambiguous numbers, else the separator's usual one; "" if they disagree."""
        texts = {_plain(cell) for row in self.rows[:1000] for cell in row}
        clear = (_DECIMAL.fullmatch(text) for text in texts if not _AMBIGUOUS.fullmatch(text))
        marks = {match[1] for match in clear if match} or {"," if self.separator == ";" else "."}
        return marks.pop() if len(marks) == 1 else ""


def read_table(
    path: Path | str,
    required: Sequence[str | tuple[str, ...]],
    *,
    only: Collection[str] | None = None,
) -> Table:
    """Read a CSV file whose header is the first line that holds all the `required` columns.

    A byte-order mark, any line ends, commas, semicolons or tabs, lines above the header and blank
    rows make no difference.

    Args:
        path: The file.
        required: Column names. A tuple stands for any one of its names.
        only: Keep just these columns besides the required ones, to save memory on wide logs.
    """
    path = Path(path)
    choices = [(names,) if isinstance(names, str) else names for names in required]
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            start, separator = _find_header(path, list(islice(file, HEADER_WITHIN_LINES)), choices)
            file.seek(0)
            reader = csv.reader(
                islice(file, start, None), delimiter=separator, skipinitialspace=True
            )
            header = [name.strip() for name in next(reader)]
            wanted = {
                column_key(name)
                for names in (*choices, header if only is None else only)
                for name in names
            }
            kept = [index for index, name in enumerate(header) if column_key(name) in wanted - {""}]
            width = max(index for index, name in enumerate(header) if name) + 1
            rows, lines = [], []
            for row in reader:
                if any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{path}, line {start + reader.line_num}: more values than the header's "
                        f"{width} columns. Name every column, and put quotes around values that "
                        f"hold {separator!r}."
                    )
                if any(map(str.strip, row)) and row != header:
                    row += [""] * (width - len(row))
                    rows.append([row[index] for index in kept])
                    lines.append(start + reader.line_num)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Save it as CSV UTF-8.") from error
    return Table(path, tuple(header[index] for index in kept), rows, lines, separator)


def write_table(
    path: Path | str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Write a CSV file atomically. None, NaN and missing keys are left empty.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `Table.texts`
    takes off again.
    """
    write_lines(Path(path), columns, table_lines(columns, rows))


def table_lines(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """The lines that `write_table` would write below the header."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return lines


def write_lines(path: Path, columns: Sequence[str], lines: Iterable[str]) -> None:
    """Write a header and `table_lines`, atomically."""
    write_text(path, "".join([*table_lines(columns, [{name: name for name in columns}]), *lines]))


def read_results_table(path: Path) -> "pd.DataFrame":
    """A table that `write_table` wrote, in which names stay text and empty cells are NaN."""
    if not path.is_file():
        raise InputError(f"{path} is missing. Finish the run, or measure it to write its tables.")
    import pandas as pd  # slow to import, and masks do not need it

    texts = dict.fromkeys(("source", "label", "individual", "class"), str)
    table = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
    for column, cells in table.items():
        if pd.api.types.infer_dtype(cells) == "string":
            table[column] = cells.map(unescaped, na_action="ignore").astype(cells.dtype)
    return table.rename(columns=unescaped)


def unescaped(cell: str) -> str:
    """Text without the apostrophe that `write_table` put in front of a formula."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        digits = 7 if isinstance(value, np.float32) else 12
        return f"{value:.{digits}g}" if math.isfinite(value) else ""
    if isinstance(value, np.bool_ | numbers.Integral):
        return str(value).lower()
    if value is None:
        return ""
    text = re.sub(r"[\r\n]+", " ", str(value))
    return "'" + text if _FORMULA.match(text) else text


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")


def _find_header(path: Path, lines: list[str], choices: list[tuple[str, ...]]) -> tuple[int, str]:
    """The header's line index and separator."""
    if lines and "\0" in lines[0]:
        raise InputError(
            f"{path} is not UTF-8 text (a workbook, or UTF-16?). Save it as CSV UTF-8."
        )
    fewest = choices
    for (number, line), separator in product(enumerate(lines), SEPARATORS):
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        keys = set(map(column_key, names))
        missing = [options for options in choices if keys.isdisjoint(map(column_key, options))]
        if not missing:
            return number, separator
        fewest = min(fewest, missing, key=len)
    absent = ", ".join(" or ".join(options) for options in fewest)
    needed = ", ".join(options[0] for options in choices)
    raise InputError(f"{path} has no column {absent}. It needs a header row that names {needed}.")
