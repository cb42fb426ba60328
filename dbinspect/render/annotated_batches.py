"""The annotated dump of many records, as text or as JSON Lines.

Raw Datums of one size differ only in their pixels and label. One of them is explained and
rendered with holes, and that stencil is filled in for the rest.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dbinspect.analysis.explain import Explanation, explain_record
from dbinspect.analysis.fields import message_parts
from dbinspect.analysis.offences import Offence
from dbinspect.analysis.parts import Part
from dbinspect.analysis.payloads import range_note
from dbinspect.database import Database
from dbinspect.formats.base import Format
from dbinspect.formats.batch import Batch
from dbinspect.formats.content import Layout
from dbinspect.formats.datum import DATUM, DatumFormat
from dbinspect.formats.record import Record
from dbinspect.formats.schema import VARINT
from dbinspect.render.annotated import Annotator, Widths, preview
from dbinspect.render.jsonout import dumps
from dbinspect.render.terminal import cells
from dbinspect.spans import Bytes, Ints, Spans, groups
from dbinspect.text import show_key

_HOLE = "\0"
_HOLES = re.compile(r'\x00+|"\\u0000"|\\u0000')  # as text, as a JSON value, within a JSON string
_WORTH_A_STENCIL = 3  # records
_FIRST_TEXT_BYTE = ord("\t")
_cached_range_note = cache(range_note)


class Page(NamedTuple):
    """One batch's part of the dump."""

    text: str
    records: int
    broken: Offence  # values that are not well formed


class Stencil(NamedTuple):
    """A rendering with holes for the index, the key, the pixels, their range and any label."""

    text: str
    key: Callable[[bytes], str]
    pixels: Callable[[bytes], str]
    label: Callable[[Part], str]


def pages(db: Database, annotator: Annotator | None) -> Iterator[Page]:
    """Every record explained, in order: by `annotator`, or without one as JSON Lines."""
    return db.scan(partial(_page, db.format, annotator), "Explaining", size=db.task_size // 4 + 1)


def _page(format: Format, annotator: Annotator | None, batch: Batch) -> Page:
    texts = np.full(len(batch), None)
    for layout, rows, _ in batch.blocks if format.name == DatumFormat.name else ():
        if layout.dtype == "uint8" and not layout.encoded:
            for _, among in groups(batch.chunk.values.sizes[rows]):
                _fill(texts, batch, rows[among], layout, annotator)
    broken = {}
    for row, record in enumerate(batch if not texts.all() else ()):
        if texts[row] is None:
            found = explain_record(record, format)
            texts[row] = annotator.render(found) if annotator else dumps(found.to_json()) + "\n"
            if part := found.broken:
                broken[row] = part.note
    return Page(
        "".join(texts),
        len(batch),
        Offence.of(batch, list(broken), broken.get(min(broken, default=0), "")),
    )


def _fill(
    texts: np.ndarray, batch: Batch, rows: Ints, layout: Layout, annotator: Annotator | None
) -> None:
    """Render those of `rows`, which have one size, that are laid out as the first one is."""
    if len(rows) < _WORTH_A_STENCIL:
        return
    values, format = batch.chunk.values.take(rows), DatumFormat()
    model = explain_record(Record(0, b"", values[0], format.parse(values[0])), format)
    data, labels = ([it for it in model.fields if it.number == number] for number in (4, 5))
    if len(data) != 1 or len(labels) > 1 or any(it.wire_type != VARINT for it in labels):
        return
    matrix = values.matrix()
    pixels = matrix[:, data[0].start : data[0].start + layout.size]
    lows, highs = pixels.min(axis=1), pixels.max(axis=1)
    alike = _same_skeleton(matrix, data[0], labels)
    if layout.size in (layout.shape or ()):
        alike &= lows < _FIRST_TEXT_BYTE  # 1-D bytes that may be text are quoted one by one
    holed = data[0]._replace(note=f"{data[0].note.partition(', ')[0]}, {_HOLE}")
    model = replace(model, fields=tuple(holed if it is data[0] else it for it in model.fields))
    stencil = _text(model, holed, labels, annotator) if annotator else _json(model, holed, labels)
    rows, values = rows[alike], values.take(alike)
    columns = [
        batch.indices[rows].tolist(),
        _keys(batch.chunk.keys.take(rows), stencil),
        map(stencil.pixels, _within(values, data[0].start, layout.size).tolist()),
        map(_cached_range_note, lows[alike].tolist(), highs[alike].tolist()),
    ]
    for label in labels:
        column = _labels(_within(values, label.offset, label.size), label.offset, stencil)
        columns.insert(len(columns) if label.offset > holed.offset else 2, column)
    form = _HOLES.sub("%s", stencil.text.replace("%", "%%"))
    texts[rows] = list(map(form.__mod__, zip(*columns, strict=True)))


def _same_skeleton(matrix: Bytes, data: Part, labels: list[Part]) -> np.ndarray:
    """Which rows equal the first, but for their pixels and the digits of their label."""
    mask = np.full(matrix.shape[1], 0xFF, np.uint8)
    mask[data.start : data.offset + data.size] = 0
    for label in labels:
        mask[label.start : label.offset + label.size] = 0x80
    skeletons = matrix[:, np.flatnonzero(mask)] & mask[mask > 0]
    same: np.ndarray = (skeletons == skeletons[0]).all(axis=1)
    return same


def _within(values: Spans, start: int, size: int) -> Spans:
    return Spans(values.buffer, values.offsets + start, np.full(len(values), size))


def _keys(keys: Spans, stencil: Stencil) -> Iterator[str]:
    listed = keys.tolist()
    if re.fullmatch(rb"[ !#-\[\]-~]*", b"".join(listed)):  # nothing that either style escapes
        return map(stencil.key(b"%s").__mod__, map(bytes.decode, listed))
    return map(stencil.key, listed)


def _labels(fields: Spans, offset: int, stencil: Stencil) -> Iterator[str]:
    listed = fields.tolist()
    parts = {raw: message_parts(raw, DATUM)[0]._replace(offset=offset) for raw in set(listed)}
    return map({raw: stencil.label(part) for raw, part in parts.items()}.__getitem__, listed)


def _text(model: Explanation, data: Part, labels: list[Part], annotator: Annotator) -> Stencil:
    rows = annotator.table(model)
    widths, lines = Widths.of(rows), [annotator.heading(model, _HOLE, _HOLE)]
    for row in rows:
        if row.offset == data.start:
            row = row._replace(raw=_HOLE * cells(row.raw))
        is_label = any(row.offset == label.offset for label in labels)
        lines.append(_HOLE if is_label else annotator.line(row, widths))
    text = "".join(lines) + annotator.footing(model)
    return Stencil(
        text, show_key, preview, lambda part: annotator.line(next(annotator.rows([part])), widths)
    )


def _json(model: Explanation, data: Part, labels: list[Part]) -> Stencil:
    whole = {**model.to_json(), "index": _HOLE, "key": _HOLE}
    for at, field in enumerate(whole["fields"]):
        if field["offset"] == data.offset:
            field["value"] = _HOLE
        elif any(field["offset"] == label.offset for label in labels):
            whole["fields"][at] = _HOLE
    return Stencil(
        dumps(whole) + "\n", dumps, lambda raw: f'"{raw.hex()}"', lambda it: dumps(it.to_json())
    )
