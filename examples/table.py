"""Read a table of numbers as people save it, or say exactly what is wrong with it.

pandas splits the text into cells. The rest decides which cells are the table, and never guesses
where a wrong guess would change a number or lose a row.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from extras import need

pd = need("pandas")

MAX_BYTES = 50_000_000
MAX_CELLS = MAX_BYTES  # Short lines are padded to the longest, so a small file can hold more.
MAX_VALUE = 1e100  # Statistics square the values, and must not overflow.

MARKS = {"point": ".", "comma": ","}
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
NUMBER_LIKE = re.compile(r"[+\u2212-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)
NO_VALUE = re.compile(r"[+-]?(nan|inf|infinity)|#?n/?a|null|none|missing|[?.-]+|#.+[!?]", re.I)
AMBIGUOUS = re.compile(r"[+\u2212-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: about one, or a thousand?
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
SWAP_MARKS = str.maketrans(".,", ",.")

Cells = Any  # A DataFrame of strings, labelled with the file's line and column numbers.


class TableError(Exception):
    """A fault in the file, worded for whoever has to mend it."""


@dataclass
class Table:
    names: list[str]
    rows: np.ndarray
    notes: list[str]  # How the file was understood, where the user may want to check.


def read_table(path: Path, decimal: str | None = None) -> Table:
    """`decimal` is "point" or "comma", for a file whose numbers leave that open."""
    text = read_text(path)
    separator = find_separator(text)
    header, body, notes = find_table(split_cells(text, separator))
    return Table(
        [header.get(column, f"column {column}") for column in body.columns],
        to_numbers(body, header, separator, decimal),
        notes,
    )


def read_text(path: Path) -> str:
    advice = 'Save it as "CSV UTF-8".'
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TableError(
                f"the file is over the limit of {MAX_BYTES // 10**6} MB. Use fewer rows."
            )
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise TableError(f"cannot read the file ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise TableError(f"the file is not UTF-8 text. {advice}") from None
    if "\0" in text:  # pandas would silently cut the cell short there.
        raise TableError(f"the file holds NUL bytes, so it is not plain text. {advice}")
    return re.sub(r"\r\n?", "\n", text)


def find_separator(text: str) -> str:
    """The comma comes last, because beside another separator it is a decimal mark."""
    lines = [line.strip() for line in text.split("\n") if re.search(r"\d", line)]
    for separator in ";\t|":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    return ","


def split_cells(text: str, separator: str) -> Cells:
    """Every row that is not empty, with each cell stripped of spaces."""
    lines = text.split("\n")
    width = max(line.count(separator) for line in lines) + 1
    if width * len(lines) > MAX_CELLS:
        raise TableError(f"{len(lines):,} lines of up to {width:,} cells are over the size limit.")
    try:
        # pandas takes the width from the first line, so give it a line 0 that is wide enough.
        cells = pd.read_csv(
            io.StringIO(f"{separator * width}\n{text}"),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        odd = [number for number, line in enumerate(lines, 1) if line.count('"') % 2]
        cause = f"line {odd[-1]} has a quotation mark that is not closed." if odd else str(error)
        raise TableError(cause.strip()) from None
    # A quoted cell may hold line breaks, which move all later rows down the file.
    breaks = np.array(["".join(row).count("\n") for row in cells.to_numpy()])
    cells.index += breaks.cumsum() - breaks
    cells.columns += 1
    cells = cells.map(str.strip)
    return cells[(cells != "").any(axis=1)]


def find_table(cells: Cells) -> tuple[dict[int, str], Cells, list[str]]:
    """Return the names by column number, the rows below them, and notes for the user."""
    if cells.empty:
        raise TableError("the file is empty.")
    filled = (cells != "").sum(axis=1)
    width = filled.mode().max()
    if width < 2:
        raise TableError(
            "most lines have only one value. The table needs features and then the target, "
            "separated by commas, semicolons or tabs."
        )
    # A title is shorter than the table's rows and begins with a word.
    start = next(
        line
        for line in cells.index
        if filled[line] >= width or is_value(next(cell for cell in cells.loc[line] if cell))
    )
    titles, cells = cells.index[cells.index < start], cells.loc[start:]
    cells = cells.loc[:, (cells != "").any()]
    first = {column: cell for column, cell in cells.loc[start].items() if cell}

    if any(map(is_value, first.values())):
        check_headerless(first, start, titles, filled)
        return {}, cells, [f"No header: line {start} is the first row of data."]
    if len(cells) == 1:
        raise TableError(f"there are no rows of numbers below the header on line {start}.")
    header = {column: " ".join(name.split()) for column, name in first.items()}
    notes = [f"The header is on line {start}. The text above it is skipped."] if len(titles) else []
    return header, cells.iloc[1:], notes


def is_value(cell: str) -> bool:
    """Whether the cell belongs in a row of data, even as a gap, and so is no column's name."""
    return bool(NUMBER_LIKE.fullmatch(cell) or NO_VALUE.fullmatch(cell))


def check_headerless(first: dict[int, str], start: int, titles: Any, filled: Any) -> None:
    """Refuse to take line `start` as the first row of data, if it might be anything else."""
    if len(titles):
        raise TableError(
            f"line {titles[-1]} fills {filled[titles[-1]]} cells and line {start} fills "
            f"{filled[start]}. If line {titles[-1]} is the header, name every column and delete "
            "any column of row numbers; if it is a title, add a header below it. "
            "Decimal commas need semicolons between the cells."
        )
    for column, cell in first.items():
        if not is_value(cell):
            raise TableError(
                f"line {start}, column {column}: {cell!r:.40} is not a number, but others on that "
                "line are. If the line is the header, give every column a name with letters."
            )
    if list(first.values()) == [str(number) for number in range(len(first))]:
        raise TableError(
            f"line {start} counts up from 0, so it could be a header or a row of data. "
            "Begin the file with a header of names."
        )


def to_numbers(body: Cells, header: dict[int, str], separator: str, decimal: str | None) -> Any:
    cells = body.to_numpy()
    codes, distinct = pd.factorize(cells.ravel())  # In order of first appearance.

    def place(cell: str) -> str:
        row, index = np.argwhere(cells == cell)[0]
        column = body.columns[index]
        name = f" ({header[column]})" if column in header else ""
        return f"line {body.index[row]}, column {column}{name}"

    check_no_strays(body, header)
    numbers = [cell for cell in distinct if NUMBER_LIKE.fullmatch(cell)]
    mark = MARKS[decimal] if decimal else find_decimal_mark(numbers, separator, place)
    # Without proof that the file groups thousands, 1,234 among decimal points may be a slip.
    grouped = bool(decimal) or any("," in cell and "." in cell for cell in numbers)
    values = np.array([to_number(cell, mark, grouped) for cell in distinct])
    faulty = distinct[~(np.abs(values) <= MAX_VALUE)]
    if len(faulty):
        raise TableError(f"{place(faulty[0])}: {describe_fault(faulty[0], mark, grouped)}")
    return values[codes].reshape(cells.shape)


def check_no_strays(body: Cells, header: dict[int, str]) -> None:
    """Blame a cell outside the table's columns on its own line, not on all the lines without it."""
    filled = body != ""
    for column, share in filled.mean().items():
        if column not in header and (header or (share < 0.5 and not filled[column].iloc[0])):
            line = filled[column].idxmax()
            raise TableError(
                f"line {line}, column {column}: {body.at[line, column]!r:.40} is outside the "
                "table's columns. Look for an extra separator or a missing column name."
            )


def find_decimal_mark(numbers: list[str], separator: str, place: Callable[[str], str]) -> str:
    """The mark that most of the unambiguous numbers use. The others are then reported."""
    marked = [cell for cell in numbers if "," in cell or "." in cell]
    clear = [cell for cell in marked if not AMBIGUOUS.fullmatch(cell)]
    if clear:
        commas = sum(cell.rfind(",") > cell.rfind(".") for cell in clear)
        return "," if 2 * commas > len(clear) else "."
    for cell in marked:
        if "," in cell or separator != ",":
            raise TableError(
                f"{place(cell)}: in {cell!r}, the mark could set off decimals or thousands. "
                "Name the file's decimal mark with --decimal point or --decimal comma."
            )
    return "."


def to_number(cell: str, mark: str, grouped: bool) -> float:
    """NaN if the cell is not a number."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if mark == ",":
        cell = cell.translate(SWAP_MARKS)
    if grouped and GROUPED.fullmatch(cell):
        cell = cell.replace(",", "")
    return float(cell) if NUMBER.fullmatch(cell) else math.nan


def describe_fault(cell: str, mark: str, grouped: bool) -> str:
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "...")
    if not cell:
        return "the cell is empty. Fill it in, or delete its row or column."
    if NO_VALUE.fullmatch(cell):
        return f"{shown} is not a finite number. Replace it, or delete its row."
    if not math.isnan(to_number(cell, mark, grouped)):
        return f"{shown} is too large: the limit is {MAX_VALUE:g}."
    if NUMBER_LIKE.fullmatch(cell):
        return (
            f"{shown} is not a number with the decimal mark {mark!r}. Use one mark throughout; "
            "if the other sets off thousands, name the decimal one with --decimal."
        )
    return (
        f"{shown} is not a number. Below one line of names, every cell must be a plain number: "
        "correct it, or delete its row or column."
    )
