"""CSV as people save it: a row of numbers for each record, and a label column."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dbinspect.errors import InputError
from dbinspect.formats.datum_writing import raw_values
from dbinspect.sources import arrays
from dbinspect.sources.base import (
    Failures,
    LabelledSource,
    Load,
    Reading,
    Reject,
    Source,
    head_of,
    numbered_classes,
    whole_number,
)
from dbinspect.spans import Array, Ints, Spans
from dbinspect.stores.base import Chunk, Positions, as_array
from dbinspect.text import read_text

_SUFFIXES = (".csv", ".tsv", ".data")
_LABEL_NAMES = ("label", "labels", "class", "target", "category", "y")
_ROW_NAMES = ("", "id", "index", "key", "unnamed: 0")
_BLANK = re.compile(r"""[\s,;|"'\x1a]*|\s*#.*|"?sep=."?""", re.IGNORECASE)
_NUMERIC_LINE = re.compile(rb"(?m)^[-+.\deE\"]+[,;\t ]+[-+.\deE\"]+([,;\t ]|\r?$)")
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}\Z)\d*,\d+([eE][-+]?\d+)?")
_SAMPLED = 200
_SAY_WHICH = "Say which: --label-column NAME, its number from 0, or none."


class Dialect(NamedTuple):
    delimiter: str | None  # None for runs of spaces
    decimal_comma: bool = False

    def cells(self, line: str) -> list[str]:
        if '"' not in line:
            return line.split(self.delimiter)
        try:
            return next(csv.reader([line], delimiter=self.delimiter or " ", skipinitialspace=True))
        except csv.Error:
            return [line]

    def number(self, cell: str) -> float | None:
        cell = cell.strip().replace("\N{MINUS SIGN}", "-").replace("_", " ")
        if self.decimal_comma:  # then a point can only group thousands, or be a mistake
            cell = cell.replace(".", " . ").replace(",", ".")
        try:
            return float(cell)
        except ValueError:
            return None


class Columns(NamedTuple):
    dialect: Dialect
    names: list[str]  # of all, for messages
    values: list[int]  # those that hold a record's numbers


def claim(paths: list[Path], reading: Reading) -> Source | None:
    path = paths[0]
    head = head_of(path, 1 << 16).replace(b"\0", b"")
    numeric = len(_NUMERIC_LINE.findall(head)) > head.count(b"\n") // 2
    named = path.suffix.lower() in _SUFFIXES or reading.options.label_column is not None
    return TableSource(paths.pop(0), reading) if path.is_file() and (named or numeric) else None


class TableSource(LabelledSource):
    """Each row is 1×1×D floats. Rows are kept as text, and parsed as they are needed."""

    kind = "csv"
    slow = True

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, reading, 0, None)
        lines = enumerate(read_text(path).split("\n"), 1)
        rows = [(number, line) for number, line in lines if not _BLANK.fullmatch(line)]
        dialect = _dialect([line for _, line in rows[:_SAMPLED]])
        start, header, sample = _top(path, dialect, [line for _, line in rows[:_SAMPLED]])
        names = header or [str(column) for column in range(len(sample[0]))]
        label = self._label_column(reading.options.label_column, header, sample, dialect)
        self._columns = Columns(dialect, names, self._value_columns(header, sample, label))
        if dialect.decimal_comma:
            self.notes.append("commas within cells were read as decimal marks")
        self._rows = rows[start:]
        if label is not None:
            self._read_labels(label, reading)
        self._count = len(self._rows)

    def _label_column(
        self, given: str | int | None, header: list[str], sample: list[list[str]], dialect: Dialect
    ) -> int | None:
        names, width = [name.lower() for name in header], len(sample[0])
        if given is not None:
            wanted = str(given).strip().lower()
            number = whole_number(wanted)
            if wanted in names or (number is not None and -width <= number < width):
                return names.index(wanted) if wanted in names else (number or 0) % width
            if wanted == "none":
                return None
            raise InputError(self.path, f"has no column {given}", _SAY_WHICH)
        if named := [name for name in _LABEL_NAMES if name in names]:
            if names.count(named[0]) > 1:
                raise InputError(self.path, f"has two columns called {named[0]}", _SAY_WHICH)
            column = names.index(named[0])
            if named[0] == "label":
                return column
        else:
            column = self._likely_label(names, sample, dialect)
        name = header[column] if header else column
        self.notes.append(f"labels are from column {name} (--label-column overrides)")
        return column

    def _likely_label(self, names: list[str], sample: list[list[str]], dialect: Dialect) -> int:
        """The first or the last column, if just one of them holds words or whole numbers."""
        ends = {0, len(sample[0]) - 1} - {n for n, name in enumerate(names) if name in _ROW_NAMES}
        numbers = {column: [dialect.number(row[column]) for row in sample] for column in ends}
        words = [column for column in ends if all(it is None for it in numbers[column])]
        whole = [c for c in ends if all(it is None or it.is_integer() for it in numbers[c])]
        if len(likely := words or whole) != 1:
            raise InputError(self.path, "does not show which column is the label", _SAY_WHICH)
        return likely[0]

    def _value_columns(
        self, header: list[str], sample: list[list[str]], label: int | None
    ) -> list[int]:
        columns = [column for column in range(len(sample[0])) if column != label]
        columns = [
            it for it in columns if any(row[it] for row in sample) or (header and header[it])
        ]
        if naming := [it for it in columns if header and header[it].lower() in _ROW_NAMES]:
            shown = ", ".join(header[it] or f"number {it}" for it in naming)
            self.notes.append(
                f"column {shown} names the rows, and is not data (rename it if it is)"
            )
        if len(columns) == len(naming):
            raise InputError(self.path, "has no column of values", "Give numbers beside the label.")
        return [column for column in columns if column not in naming]

    def _read_labels(self, column: int, reading: Reading) -> None:
        """Whole numbers are classes, words are class names, and other numbers are targets."""
        dialect = self._columns.dialect
        cells = [
            "".join(dialect.cells(line)[column : column + 1]).strip() for _, line in self._rows
        ]
        numbers = {cell: dialect.number(cell) for cell in set(cells) if cell}
        usable = {cell: it for cell, it in numbers.items() if it is not None and np.isfinite(it)}
        if 2 * sum(cell in usable for cell in cells) < len(cells):
            classes = numbered_classes(set(numbers), reading, self.path)
            self._refuse_near_twins(sorted(numbers))
            self.names, usable = {n: name for name, n in classes.items()}, dict(classes)
        whole = {cell: it for cell, it in usable.items() if whole_number(str(it)) is not None}
        # A stray 3.6 among classes is a mistake; where many labels are such, they are targets.
        targets = 4 * sum(cell in usable and cell not in whole for cell in cells) > len(cells)
        usable = usable if targets else whole
        for (number, _), cell in zip(self._rows, cells, strict=True):
            if cell not in usable:
                cause = f"the label {cell} is not like the others" if cell else "has no label"
                self.rejects.append(Reject(f"{self.path}: line {number}", cause, number))
        self._rows = [row for row, cell in zip(self._rows, cells, strict=True) if cell in usable]
        labels = np.array([usable[cell] for cell in cells if cell in usable])
        if targets:
            self.targets = arrays.ArraySource("csv", self.path, reading, labels, None, None)
        else:
            self.labels = labels.astype(np.int64)

    def _refuse_near_twins(self, names: list[str]) -> None:
        first: dict[str, str] = {}
        for name in names:
            if (twin := first.setdefault(name.casefold(), name)) != name and len(name) > 1:
                cause = f"the labels {twin} and {name} differ only in letter case"
                raise InputError(self.path, cause, "Spell each class one way.")

    def record_bytes(self) -> int:
        return 32 * len(self._columns.names)

    def line(self, position: int) -> int:
        return self._rows[position][0]

    def where(self, position: int) -> str:
        return f"{self.path}: line {self.line(position)}"

    def loads(self, windows: Iterator[Positions]) -> Iterator[Load]:
        for at in map(as_array, windows):
            lines = [self._rows[position][1] for position in at.tolist()]
            yield partial(_load, self._columns, at, self.keys_at(at), lines, self.labels_at(at))


def _dialect(lines: list[str]) -> Dialect:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    marks = (it for it in "\t;|," if 2 * sum(it in line for line in unquoted) > len(lines))
    dialect = Dialect(next(marks, None))
    cells = (cell.strip() for line in lines for cell in dialect.cells(line))
    return dialect._replace(decimal_comma=any(map(_DECIMAL_COMMA.fullmatch, cells)))


def _top(path: Path, dialect: Dialect, lines: list[str]) -> tuple[int, list[str], list[list[str]]]:
    """How many lines precede the data, the header row if there is one, and some rows of data."""
    rows = [[cell.strip() for cell in dialect.cells(line)] for line in lines]
    numbers = [sum(dialect.number(cell) is not None for cell in row) for row in rows]
    usual = sorted(numbers)[len(numbers) // 2] if numbers else 0
    data = (at for at, row in enumerate(rows) if 2 * numbers[at] > usual and not _is_header(row))
    if (start := next(data, None)) is None:
        raise InputError(path, "has no rows of numbers", "Give a row of numbers for each record.")
    width = Counter(map(len, rows[start:])).most_common(1)[0][0]
    header = rows[start - 1] if start else []
    if 2 * sum(map(bool, header)) <= sum(map(bool, rows[start])):
        header = []  # a title
    sample = [row for row in rows[start:] if len(row) == width]
    return start, header and (header + [""] * width)[:width], sample


def _is_header(row: list[str]) -> bool:
    """Headers can be mostly numbers: `0,1,2,label`."""
    return any(cell.lower() in _LABEL_NAMES[:4] for cell in row)


def _load(
    columns: Columns, positions: Ints, keys: Spans, lines: list[str], labels: Ints | None
) -> tuple[Chunk, Failures]:
    numbers, failures = _parse_quickly(columns, lines), {}
    if numbers is None:
        numbers = np.zeros((len(lines), len(columns.values)))
        for row, line in enumerate(lines):
            try:
                numbers[row] = _parse(columns, line)
            except ValueError as error:
                failures[int(positions[row])] = str(error)
    with np.errstate(over="ignore"):
        floats = numbers.astype(np.float32)
    whole = (numbers == np.round(numbers)) & (abs(numbers) < 1 << 53)
    unfit = ~np.isfinite(floats) | (whole & (floats != numbers))
    for row in np.flatnonzero(unfit.any(axis=1)).tolist():
        at = unfit[row].argmax()
        name = columns.names[columns.values[at]]
        failures[int(positions[row])] = (
            f"float32 cannot hold {numbers[row, at]:.17g} in column {name}"
        )
    chunk = Chunk(positions, keys, raw_values(floats[:, None, None], labels))
    return chunk.take(~np.isin(positions, list(failures))), failures


def _parse_quickly(columns: Columns, lines: list[str]) -> Array | None:
    """All the rows at C's speed, if nothing is odd about any."""
    (delimiter, decimal_comma), gaps = columns.dialect, len(columns.names) - 1
    if not delimiter or decimal_comma or any(it.count(delimiter) != gaps for it in lines):
        return None
    with suppress(ValueError):
        return np.loadtxt(
            lines,
            delimiter=delimiter,
            usecols=columns.values,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    return None


def _parse(columns: Columns, line: str) -> list[float]:
    cells, width = columns.dialect.cells(line), len(columns.names)
    if len(cells) <= columns.values[-1] or "".join(cells[width:]).strip():
        raise ValueError(f"has {len(cells)} cells, where other rows have {width}")
    numbers = []
    for column in columns.values:
        if (number := columns.dialect.number(cells[column])) is None:
            held = (
                f"holds {cell}, not a plain number"
                if (cell := cells[column].strip())
                else "is empty"
            )
            raise ValueError(f"column {columns.names[column]} {held}")
        numbers.append(number)
    return numbers
