"""What the long fields of a message hold, in the light of the fields beside them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from dbinspect.explaining.parts import FAULT, Part, show_number
from dbinspect.formats import images
from dbinspect.formats.opaque import as_text
from dbinspect.formats.schema import Message
from dbinspect.spans import Array
from dbinspect.text import counted, quoted, show_shape

_LISTED = 8  # numbers that are given one by one, and not as a range
_SIZES = ("channels", "height", "width")
_DIMENSIONS = ("dim", "dims")


def described(parts: Sequence[Part], message: Message) -> tuple[Part, ...]:
    """The parts, with a note on each that holds bytes or an array."""
    values = {part.name: part.value for part in parts if not part.broken}
    shape = _shape(parts, values)
    noted = []
    for part in parts:
        if part.name and not part.broken and isinstance(part.value, np.ndarray):
            part = _holding(part, _numbers_note(part, shape, values))
        elif part.name and not part.broken and isinstance(part.value, bytes):
            in_datum = message.name == "Datum"
            note, tone = _data_note(part.value, shape, values) if in_datum else ("", "")
            part = _holding(part, note or _bytes_note(part.value, shape), tone)
        noted.append(part)
    return tuple(noted)


def _holding(part: Part, note: str, tone: str = "") -> Part:
    return part._replace(note=note).noted(part.note, tone)


def _shape(parts: Sequence[Part], values: dict[str | None, Any]) -> list[int]:
    """The sizes that a Datum, a BlobProto or a TensorProto declares."""
    if any(name in values for name in _SIZES):
        names = ("num", *_SIZES) if "num" in values else _SIZES
        return [_last(values.get(name, 0)) for name in names]
    nested = (inner for part in parts if part.name == "shape" for inner in part.fields)
    dims = (it for it in (*parts, *nested) if it.name in _DIMENSIONS and not it.broken)
    return [size for part in dims for size in np.ravel(part.value).tolist()]


def _last(value: int | Array) -> int:
    return value if isinstance(value, int) else int(value[-1])


def _fills(shape: list[int], count: int) -> bool:
    return 0 < len(shape) <= _LISTED and min(shape) > 0 and prod(shape) == count


def _numbers_note(part: Part, shape: list[int], values: dict[str | None, Any]) -> str:
    numbers = part.value
    if _fills(shape, len(numbers)) and len(numbers) > _LISTED and part.name not in _DIMENSIONS:
        note = array_note(numbers, shape)
    elif 0 < len(numbers) <= _LISTED:
        note = f"{numbers.dtype}: {', '.join(map(show_number, numbers))}"
    else:
        note = array_note(numbers, [len(numbers)])
    if part.name == "float_data" and values.get("data"):
        note += "; beside data, so Caffe's Data layer ignores it"
    return note if part.run else f"packed {note}"


def _data_note(data: bytes, shape: list[int], values: dict[str | None, Any]) -> tuple[str, str]:
    """A note and a tone for a Datum's `data`, unless it simply holds its pixels."""
    if values.get("encoded") is True:
        return image_note(data)
    if not data or _fills(shape, len(data)):
        return "", ""
    if images.image_type(data):
        return f"{image_note(data)[0]}, but encoded is not set", FAULT
    if not shape:
        return "", ""
    return f"{show_shape(shape)} calls for {counted(prod(shape), 'byte')}", FAULT


def _bytes_note(data: bytes, shape: list[int]) -> str:
    if not data:
        return "empty"
    fills = _fills(shape, len(data))
    if not fills and images.image_type(data):
        return image_note(data)[0]
    note = array_note(np.frombuffer(data, np.uint8), shape if fills else [len(data)])
    text = as_text(data) if not fills or max(shape) == len(data) else None
    return note if text is None else f"{note}; as text, {quoted(text)}"


def image_note(data: bytes) -> tuple[str, str]:
    """A note and a tone for an image file, from its header."""
    try:
        return f"{images.image_type(data)} file, {show_shape(images.read_shape(data))}", ""
    except images.ImageError as error:
        return str(error), FAULT


def array_note(numbers: Array, shape: Sequence[int]) -> str:
    """`1x28x28 uint8, 0 to 255`."""
    finite = numbers[np.isfinite(numbers)] if numbers.dtype.kind == "f" else numbers
    words = [f"{show_shape(shape)} {numbers.dtype.type.__name__}"]
    if len(finite):
        words.append(range_note(finite.min(), finite.max()))
    if len(finite) < len(numbers):
        words.append(f"{len(numbers) - len(finite):,} NaN or infinite")
    return ", ".join(words)


def range_note(low: Any, high: Any) -> str:
    least, most = show_number(low or 0), show_number(high or 0)  # -0.0 as 0
    return f"all {least}" if least == most else f"{least} to {most}"
