"""The blocks of a LevelDB table, read in numpy, many at a time.

A key is stored as what it adds to the key before, except at a block's restart points. So the
walk starts at every restart point at once, and takes one entry from each in a step.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np

from dbinspect.spans import Array, Bytes, Ints, Mask, Spans, gather
from dbinspect.stores.leveldb_coding import TAG_BYTES, Malformed, masked, refuse_long_keys, varints

TRAILER = 5  # after each block: its compression, and a checksum
PLAIN, SNAPPY = 0, 1
_SNAPPY_RATIO = 22  # the format cannot shrink anything further


class Entries(NamedTuple):
    keys: Spans
    tags: Array
    values: Spans


def words(data: Bytes, offsets: Ints) -> Ints:
    """The 32-bit number at each offset."""
    return gather(data, offsets, 4).view("<u4").ravel().astype(np.int64)


def intact(blocks: Spans) -> Mask:
    """Which blocks lie within their file and pass their checksums."""
    data, ends = blocks.buffer, blocks.offsets + blocks.sizes
    sound = ends + TRAILER <= len(data)
    covered = map(slice, blocks.offsets[sound].tolist(), (ends[sound] + 1).tolist())
    found = np.fromiter(map(google_crc32c.value, map(data.__getitem__, covered)), np.int64)
    sound[sound] = masked(found) == words(data, ends[sound] + 1)
    return sound


def expanded(blocks: Spans) -> Spans:
    """The contents of intact blocks. They stay where they are, unless one is compressed."""
    kinds = blocks.buffer[blocks.offsets + blocks.sizes]
    if not kinds.any():
        return blocks
    if kinds.max() > SNAPPY:
        raise Malformed
    from cramjam import DecompressionError, snappy

    sizes = np.where(kinds, varints(blocks.buffer, blocks.offsets)[0], blocks.sizes)
    if (sizes > _SNAPPY_RATIO * blocks.sizes).any():
        raise Malformed
    contents = Spans(np.empty(sizes.sum(), np.uint8), sizes.cumsum() - sizes, sizes)
    try:
        for kind, block, room in zip(kinds.tolist(), blocks.views(), contents.views(), strict=True):
            if kind:
                snappy.decompress_raw_into(block, room)
            else:
                room[:] = block
    except DecompressionError as error:
        raise Malformed from error
    return contents


def entries(contents: Spans, file: Path) -> Entries:
    """The entries of blocks that lie in order in one buffer."""
    data = contents.buffer
    steps = _walk(data, *_restarts(contents))
    if not steps:
        return Entries(Spans.of([]), np.empty(0, np.uint64), Spans.of([]))
    shared, starts, values, value_sizes = np.concatenate([step.fields for step in steps], axis=1)
    sizes = shared + values - starts
    if sizes.min() < TAG_BYTES or (shared > starts).any():
        raise Malformed
    refuse_long_keys(file, sizes - TAG_BYTES)
    # Read from before its start, each key's own bytes land in their columns.
    width, lined_up = int(sizes.max()), starts - shared
    matrix = Spans(data, lined_up, np.minimum(width, len(data) - lined_up)).matrix(width)
    _inherit(matrix, np.arange(width, dtype=np.int16) < shared.astype(np.int16)[:, None], steps)
    order = starts.argsort(kind="stable")
    keys = Spans.of_rows(matrix, sizes - TAG_BYTES).take(order)
    tags = gather(keys.buffer, keys.offsets + keys.sizes, TAG_BYTES).view("<u8").ravel()
    return Entries(keys, tags, Spans(data, values[order], value_sizes[order]))


def _restarts(contents: Spans) -> tuple[Ints, Ints]:
    """Where each run of entries starts, at a restart point, and where it stops."""
    if (contents.sizes < 8).any():
        raise Malformed
    ends = contents.offsets + contents.sizes - 4
    counts = words(contents.buffer, ends)
    lists = ends - 4 * counts
    if ((counts == 0) | (lists < contents.offsets)).any():
        raise Malformed
    lasts = counts.cumsum() - 1
    slots = np.repeat(ends - 4 * (lasts + 1), counts) + 4 * np.arange(counts.sum())
    starts = words(contents.buffer, slots) + np.repeat(contents.offsets, counts)
    stops = np.roll(starts, -1)
    stops[lasts] = lists
    if (starts > stops).any():
        raise Malformed
    return starts, stops


class _Step(NamedTuple):
    """One entry from each run that has one left."""

    going_on: Ints  # which of the runs of the step before these are
    fields: Ints  # rows: bytes shared with the key before, key offset, value offset, value size


def _walk(data: Bytes, at: Ints, stops: Ints) -> list[_Step]:
    steps = []
    while len(going_on := (at < stops).nonzero()[0]):
        at, stops = at[going_on], stops[going_on]
        shared, at = varints(data, at)
        own, at = varints(data, at)
        size, key = varints(data, at)
        value = key + own
        steps.append(_Step(going_on, np.array([shared, key, value, size])))
        at = value + size
        if np.count_nonzero(at > stops):
            raise Malformed
    return steps


def _inherit(matrix: Bytes, shared: Mask, steps: list[_Step]) -> None:
    """Fill in the bytes that each key shares with the one before it."""
    before = slice(0, len(steps[0].going_on))
    for step in steps[1:]:
        rows = slice(before.stop, before.stop + len(step.going_on))
        np.putmask(matrix[rows], shared[rows], matrix[before].take(step.going_on, axis=0))
        before = rows
