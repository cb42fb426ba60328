"""One input beside one record: whether their pixels are the same, and if not, why."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbinspect.conversion import pixels
from dbinspect.conversion.repairs import Repairs
from dbinspect.formats import images
from dbinspect.formats.content import Shape
from dbinspect.formats.record import Record
from dbinspect.spans import Array
from dbinspect.text import counted, show_shape

# JPEG decoders and encoders differ, mostly in fine colour detail. These are levels out of 255.
BRIGHTNESS, BRIGHTNESS_BLOCK, COLOUR_BLOCK = 4, 8, 12
TOLERANCE = (
    f"brightness may differ by {BRIGHTNESS} levels on average and by {BRIGHTNESS_BLOCK} over any "
    f"8x8 block, and a colour by {COLOUR_BLOCK} over any 16x16 block"
)

SWAPPED, INTERLEAVED, TRANSPOSED = "swapped", "interleaved", "transposed"


class Verdict(NamedTuple):
    rule: str = ""  # pixels or value; empty where the two agree
    detail: str = ""
    cause: str = ""  # a known way of going wrong
    changes: tuple[str, ...] = ()  # what was taken to have been done on purpose
    tolerated: bool = False


def adapted(repairs: Repairs, shape: Shape | None, *, pads: bool) -> Repairs:
    """The repairs that would give a record this shape, where the user named none."""
    if shape is None:
        return repairs
    channels, height, width = shape
    if pads:
        return replace(repairs, length=repairs.length or width) if height == 1 else repairs
    if channels not in (1, 3) or (height == 1 and not repairs.imported):
        return repairs
    return replace(repairs, channels=repairs.channels or channels, size=repairs.size or shape[1:])


def compare(
    repairs: Repairs, usual: Shape | None, kind: str, given: Record, record: Record
) -> Verdict:
    """`usual` is the shape of most records, which inputs may have been brought to."""
    if given.encoded is not None and given.encoded == record.encoded and not repairs.swap_channels:
        return Verdict()
    if record.problem:
        rule = "pixels" if record.encoded is not None else "value"
        return Verdict(rule, f"it cannot be read: {record.problem.message}")
    if not (given.content.layout and record.content.layout):
        sizes = f"{counted(len(record.value), 'byte')} against the source's {len(given.value):,}"
        return Verdict() if given.value == record.value else Verdict("value", f"it has {sizes}")
    found = record.array
    if found.shape[1:] == (usual or (0,))[1:]:
        repairs = adapted(repairs, (len(found), *found.shape[1:]), pads=kind in ("sounds", "texts"))
    elif repairs.imported and len(found) == 1:
        repairs = replace(repairs, channels=repairs.channels or 1)
    try:
        expected, native = _expected(repairs, given)
    except (ValueError, images.ImageError) as error:
        return Verdict("pixels", f"its input cannot be read: {error}")
    if expected.size == found.size and (
        kind == "csv" or expected.size in set(expected.shape) & set(found.shape)
    ):
        expected = expected.reshape(found.shape)  # 1-D data lies along any one axis
    lossy = any(images.image_type(it.encoded or b"") == "JPEG" for it in (given, record))
    return _judged(expected, found, lossy)._replace(changes=_changes(repairs, native, found))


def _expected(repairs: Repairs, given: Record) -> tuple[Array, Shape]:
    if given.encoded is not None:
        return repairs.decoded(given.encoded), images.read_shape(given.encoded)
    if given.problem:
        raise ValueError(given.problem.message)
    if len(given.array) not in (1, 3, 4):
        repairs = replace(repairs, channels=None)
    return repairs.redrawn(given.array[None])[0], given.shape or (0, 0, 0)


def _changes(repairs: Repairs, native: Shape, found: Array) -> tuple[str, ...]:
    changes = {
        f"resized to {show_shape(repairs.size)}": repairs.size not in (None, native[1:]),
        f"cut or padded to {repairs.length}": repairs.length not in (None, native[2]),
        "made grey": len(found) == 1 < native[0],
        "made colour": len(found) == 3 > native[0] and not repairs.imported,
    }
    return tuple(change for change, made in changes.items() if made)


def _judged(expected: Array, found: Array, lossy: bool) -> Verdict:
    if _agree(expected, found, lossy=False):
        return Verdict()
    mistakes = {
        SWAPPED: expected[::-1],
        INTERLEAVED: expected.transpose(1, 2, 0),
        TRANSPOSED: expected.transpose(0, 2, 1),
    }
    if _agree(expected, found, lossy=lossy):
        # Swapping the channels of a dull picture stays within the tolerance, but still shows.
        swapped = len(found) == 3 and _distance(expected, found) > 1 + 2 * _distance(
            expected[::-1], found
        )
        if not swapped:
            return Verdict(tolerated=True)
    for cause, mistaken in mistakes.items():
        if found.size == expected.size and _explains(cause, mistaken, expected.shape, found, lossy):
            return Verdict("pixels", _difference(expected, found), cause)
    return Verdict("pixels", _difference(expected, found))


def _explains(
    cause: str, mistaken: Array, shape: tuple[int, ...], found: Array, lossy: bool
) -> bool:
    if cause != INTERLEAVED:
        return _agree(mistaken, found, lossy=lossy)
    planes = found.reshape(mistaken.shape).transpose(2, 0, 1)
    return any(
        _agree(mistaken.transpose(2, 0, 1), it, lossy=lossy) for it in (planes, planes[::-1])
    )


def _agree(expected: Array, found: Array, *, lossy: bool) -> bool:
    if expected.shape != found.shape:
        return False
    if not lossy:
        return np.array_equal(expected, found, equal_nan=found.dtype.kind == "f")
    difference = found.astype(np.float32) - expected
    brightness = pixels.grey(difference) if len(found) >= 3 else difference
    return bool(
        np.abs(brightness).mean() <= BRIGHTNESS
        and _worst_block(brightness, 8) <= BRIGHTNESS_BLOCK
        and _worst_block(difference, 16) <= COLOUR_BLOCK
    )


def _worst_block(planes: Array, side: int) -> float:
    """The largest mean over a block. Those at the edges count as whole, so that slivers pass."""
    for axis in (1, 2):
        starts = np.arange(0, planes.shape[axis], side)
        planes = np.add.reduceat(planes, starts, axis) / side
    return float(np.abs(planes).max())


def _distance(expected: Array, found: Array) -> float:
    return float(np.abs(found.astype(np.float32) - expected).mean())


def _difference(expected: Array, found: Array) -> str:
    if expected.shape != found.shape:
        return f"it is {show_shape(found.shape)}, but its input {show_shape(expected.shape)}"
    differing = (expected != found) & ((expected == expected) | (found == found))
    at = np.unravel_index(differing.argmax(), found.shape)
    return (
        f"{differing.sum():,} of {found.size:,} values differ; channel {at[0]}, row {at[1]}, "
        f"column {at[2]} is {found[at]!s}, not {expected[at]!s}"
    )
