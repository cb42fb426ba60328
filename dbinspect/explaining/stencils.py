"""Rendering many Datums at once.

Datums of one shape and size differ only in their numbers and their label. One of them is
explained and rendered with holes, and that stencil is filled in for all, a column for each hole.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dbinspect.analysis.lookup import UNCOUNTED
from dbinspect.explaining.annotated import Annotator, Row, Widths, preview
from dbinspect.explaining.explain import Explanation, explain_record
from dbinspect.explaining.fields import message_parts
from dbinspect.explaining.parts import Part, show_number
from dbinspect.explaining.payloads import range_note
from dbinspect.formats.batch import Batch, Block
from dbinspect.formats.datum import DATUM, DatumFormat
from dbinspect.formats.record import Record
from dbinspect.formats.schema import FIXED32, VARINT
from dbinspect.render.jsonout import dumps
from dbinspect.render.terminal import cells
from dbinspect.spans import Array, Bytes, Ints, Spans, groups
from dbinspect.stores.base import Chunk
from dbinspect.text import show_key

_HOLE = "\0"
_HOLES = re.compile(r'\x00+|"\\u0000"|\\u0000')  # as text, as a JSON value, within a JSON string
_WORTH_A_STENCIL = 3  # records
_FIRST_TEXT_BYTE = ord("\t")
_PLAIN_KEYS = re.compile(rb"[ !#-\[\]-~]*")  # nothing that text or JSON escapes
_byte_range_note = cache(range_note)

Columns = list[Iterable[Any]]


def stencilled(batch: Batch, annotator: Annotator | None) -> Iterator[tuple[Ints, list[str]]]:
    """Those rows of a batch of Datums that have others like them, and the text of each."""
    for block in batch.blocks if batch.indices[0] != UNCOUNTED else ():
        raw = block.layout.dtype == "uint8"
        if block.layout.encoded or (annotator and annotator.with_bits and not raw):
            continue
        for _, among in groups(batch.chunk.values.sizes[block.rows]):
            if len(among) >= _WORTH_A_STENCIL and (family := _Family.of(batch, block, among)):
                stencil, columns = _text(family, annotator) if annotator else _json(family)
                form = _HOLES.sub("%s", stencil.replace("%", "%%"))
                yield family.rows, list(map(form.__mod__, zip(*columns, strict=True)))


@dataclass
class _Family:
    """Records whose bytes equal the model's, but for their numbers and their label's digits."""

    model: Explanation
    label: Part | None
    held: list[Part]  # the fields that hold the numbers
    rows: Ints
    chunk: Chunk
    numbers: Array  # a row for each record

    @classmethod
    def of(cls, batch: Batch, block: Block, among: Ints) -> _Family | None:
        layout, rows = block.layout, block.rows[among]
        payloads = block.payloads.take(among)
        numbers = layout.arrays(payloads.buffer, payloads.offsets).reshape(len(rows), -1)
        if layout.dtype != "uint8":
            usual = np.isfinite(numbers).all(axis=1)
        else:  # 1-D bytes that may be text are quoted one by one
            flat = layout.size in (layout.shape or ())
            usual = numbers.min(axis=1) < _FIRST_TEXT_BYTE if flat else np.ones(len(rows), bool)
        if not usual.any():
            return None
        values, format, first = batch.chunk.values.take(rows), DatumFormat(), int(usual.argmax())
        model = explain_record(Record(0, b"", values[first], format.parse(values[first])), format)
        held = [it for it in model.fields if it.name in ("data", "float_data")]
        labels = [it for it in model.fields if it.number == 5]
        if not (
            _holds_plainly(held) and all(it.wire_type == VARINT and not it.tone for it in labels)
        ):
            return None
        skeletons = _skeletons(values, held, labels)
        alike = usual & (skeletons == skeletons[first]).all(axis=1)
        rows, numbers = (rows, numbers) if alike.all() else (rows[alike], numbers[alike])
        return cls(model, next(iter(labels), None), held, rows, batch.chunk.take(rows), numbers)

    def between(self, start: int, end: int) -> list[bytes]:
        values = self.chunk.values
        return Spans(
            values.buffer, values.offsets + start, np.full(len(values), end - start)
        ).tolist()

    def identities(self, spelled: Callable[[bytes], str]) -> Columns:
        """The positions and the keys."""
        positions, keys = self.chunk.positions.tolist(), self.chunk.keys.tolist()
        if _PLAIN_KEYS.fullmatch(b"".join(keys)):
            return [positions, map(spelled(b"%s").__mod__, map(bytes.decode, keys))]
        return [positions, map(spelled, keys)]

    def labels(self, label: Part, render: Callable[[Part], str]) -> Iterator[str]:
        fields = self.between(label.offset, label.end)
        parts = {
            it: message_parts(it, DATUM)[0]._replace(offset=label.offset) for it in set(fields)
        }
        return map({raw: render(part) for raw, part in parts.items()}.__getitem__, fields)

    def ranges(self) -> Iterator[str]:
        lows, highs = self.numbers.min(axis=1), self.numbers.max(axis=1)
        if lows.dtype == np.uint8:
            return map(_byte_range_note, lows.tolist(), highs.tolist())
        return map(range_note, lows, highs)


def _holds_plainly(held: list[Part]) -> bool:
    """Whether the numbers are floats one by one, or one field whose note ends in their range."""
    if all(_is_float(part) for part in held):
        return True
    return len(held) == 1 and not held[0].tone and ":" not in held[0].note


def _is_float(part: Part) -> bool:
    return part.wire_type == FIXED32 and not part.run


def _skeletons(values: Spans, held: list[Part], labels: list[Part]) -> Bytes:
    """Each value without its numbers and its label's digits."""
    mask = np.full(values.sizes[0], 0xFF, np.uint8)
    for part in held:
        mask[part.start : part.end] = 0
        if part.run:
            mask[part.offset : part.end : len(part.tag) + 4] = 0xFF
    for part in labels:
        mask[part.start : part.end] = 0x80
    kept = np.flatnonzero(mask)
    skeletons: Bytes = values.buffer[values.offsets[:, None] + kept] & mask[kept]
    return skeletons


def _without_range(note: str) -> str:
    return f"{note.partition(', ')[0]}, {_HOLE}"


def _text(family: _Family, annotator: Annotator) -> tuple[str, Columns]:
    model, rows = family.model, annotator.table(family.model)
    widths = Widths.of(rows)
    lines, columns = [annotator.heading(model, _HOLE, _HOLE)], family.identities(show_key)
    floats = iter(family.numbers.T)

    def label_line(label: Part) -> str:
        return annotator.line(next(annotator.rows([label])), widths)

    for row in rows:
        part = row.about
        if part and part is family.label:
            lines.append(_HOLE)
            columns.append(family.labels(part, label_line))
            continue
        if part and part.name == "float_data" and _is_float(part):
            row = _holed_float(row, part)
            raws = family.between(part.start, part.end)
            columns += [raw.hex(" ") for raw in raws], map(show_number, next(floats))
        elif part and part is family.held[0]:
            about = part._replace(note=_without_range(part.note))
            columns += map(preview, family.between(int(row.offset), part.end)), family.ranges()
            row = row._replace(raw=_HOLE * cells(row.raw), about=about)
        lines.append(annotator.line(row, widths))
    return "".join(lines) + annotator.footing(model), columns


def _holed_float(row: Row, part: Part) -> Row:
    digits = part.payload.hex(" ")
    before, _, after = row.raw.rpartition(digits)
    value = re.sub(r"(?<=m)[^\x1b]+|^[^\x1b]+", _HOLE, row.value)  # within any colour codes
    return row._replace(raw=before + _HOLE * len(digits) + after, value=value)


def _json(family: _Family) -> tuple[str, Columns]:
    whole = {**family.model.to_json(), "index": _HOLE, "key": _HOLE}
    columns, label, held = family.identities(dumps), family.label, family.held[0]
    floats = iter(family.numbers.T)
    for at, field in enumerate(whole["fields"]):
        if label and field["offset"] == label.offset:
            whole["fields"][at] = _HOLE
            columns.append(family.labels(label, lambda part: dumps(part.to_json())))
        elif field["name"] == "float_data" and field["wire_type"] == FIXED32:
            field["value"] = _HOLE
            columns.append(next(floats).tolist())
        elif field["offset"] == held.offset:
            field |= {"value": _HOLE, "note": _without_range(held.note)}
            hexes = (f'"{it.hex()}"' for it in map(np.ndarray.tobytes, family.numbers))
            columns += hexes if held.name == "data" else family.numbers.tolist(), family.ranges()
    return dumps(whole) + "\n", columns
