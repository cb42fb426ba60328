"""`convert_imageset`'s list, a file name and a label on each line, as people save it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dbinspect.errors import InputError
from dbinspect.sources.base import Reading, Reject, Source, head_of, whole_number
from dbinspect.sources.files import FileSource, kind_by_name
from dbinspect.stores.detect import find_store
from dbinspect.text import read_text

_SEPARATORS = " \t\xa0,;|"
_LAST_CELL = re.compile(rf"""[{_SEPARATORS}]("[^"]*"|'[^']*'|[^{_SEPARATORS}]+)\Z""")
_FIRST_CELL = re.compile(rf"""["']?([-+]?\d+)["']?[{_SEPARATORS}]+(.+)""")
_EXTRA_CELLS = re.compile(rf"""\.[a-zA-Z]\w{{2,3}}["']?(?:[{_SEPARATORS}]+[-+.\d]+)+\Z""")
_SAMPLED = 50


class Line(NamedTuple):
    number: int
    name: str
    label: str | None


def split_lines(text: str) -> Iterator[Line]:
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip(_SEPARATORS + "\ufeff\x1a"):
            name, label = _cells(line)
            if name and not (line[0] == "#" and (line[1:2] == " " or not kind_by_name(name))):
                yield Line(number, name.replace("\\", "/"), label)


def _cells(line: str) -> tuple[str, str | None]:
    name, _, label = line.rpartition(" ")
    if label.isdigit() and name[-1:].isalnum():  # as Caffe wants it
        return name, label
    if kind_by_name(_unquoted(line)):  # the name comes last
        first = _FIRST_CELL.fullmatch(line)
        return (_unquoted(first[2]), first[1]) if first else (_unquoted(line), None)
    if last := _LAST_CELL.search(line[-256:]):
        return _unquoted(line[: -len(last[0])].rstrip(_SEPARATORS)), _unquoted(last[1])
    return _unquoted(line), None


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] in "\"'":
        return cell[1:-1].replace(cell[0] * 2, cell[0]).strip()
    return cell


def claim(paths: list[Path], reading: Reading) -> Source | None:
    """`LIST`, or `ROOT LIST`."""
    rooted = paths[0].is_dir() and len(paths) > 1
    path = paths[rooted]
    head = head_of(path, 1 << 16)
    if not path.is_file() or find_store(path) or (b"\0\0" in head and not rooted):
        return None
    if not rooted:
        start = head.replace(b"\0", b"").decode(errors="ignore").replace("\r", "\n")
        lines = list(islice(split_lines(start), _SAMPLED))
        if 3 * sum(_names_file(line, [f"{path.parent}/", ""]) for line in lines) < (
            len(lines) or 1
        ):
            return None
    roots = [f"{paths[0]}/", ""] if rooted else [f"{path.parent}/", ""]
    del paths[: 1 + rooted]
    return read_list(path, roots, reading)


def _names_file(line: Line, roots: list[str]) -> bool:
    named = kind_by_name(line.name) or _EXTRA_CELLS.search(line.name)
    return bool(named) or any(_exists(root + line.name) for root in roots)


def read_list(path: Path, roots: list[str], reading: Reading) -> FileSource:
    """The list's files, under the first of `roots` that has any of them."""
    text = read_text(path)
    if "\0" in text:
        raise InputError(path, "is not a text file", "Give a list with a name and a label a line.")
    headings = _headings(text, roots)
    by_name = {name: label for label, name in reading.names.items()}
    labelled = any(line.label for line in islice(split_lines(text), headings, None))
    files, labels, lines, numbers, rejects = [], [], [], [], []
    for number, line in enumerate(islice(split_lines(text), headings, None)):
        label = _label(line, by_name) if labelled else 0
        if isinstance(label, str):
            rejects.append(Reject(f"{path}: line {line.number}: {line.name}", label, line.number))
            continue
        files.append(line.name)
        labels.append(label)
        lines.append(line.number)
        numbers.append(number)
    if not files and not rejects:
        raise InputError(path, "lists no files", "Write a name and a label on each line.")
    some = files[:: len(files) // _SAMPLED + 1]
    root = next((it for it in roots if any(_exists(it + name) for name in some)), roots[0])
    source = FileSource(path, reading, root, files, labels if labelled else None, lines)
    source.numbers, source.rejects, source.names = np.array(numbers), rejects, reading.names
    if not labelled:
        source.notes.append(f"{path} has no labels, so the records have none")
    return source


def _exists(file: str) -> bool:
    return os.path.isfile(file)  # noqa: PTH113  (unlike Path, it takes any name without raising)


def _headings(text: str, roots: list[str]) -> int:
    """How many lines at the top are a title or a header row."""
    top = list(islice(split_lines(text), 5))
    for count, line in enumerate(top):
        if _names_file(line, roots):
            return count
    return 0 if not top or whole_number(top[0].label or "") is not None else 1


def _label(line: Line, by_name: Mapping[str, int]) -> int | str:
    """A line's label, or what is wrong with it."""
    if line.label is None:
        return "has no label"
    if not kind_by_name(line.name) and _EXTRA_CELLS.search(line.name):
        return "has several labels, or a decimal comma; a Datum holds one whole number"
    label = whole_number(line.label)
    if label is None and line.label not in by_name:
        hint = "" if line.label[:1] in "+-.0123456789" else " (--names FILE numbers class names)"
        return f"the label {line.label} is not a whole number within int32{hint}"
    return by_name[line.label] if label is None else label
