"""The quick way through the usual case: the same keys and bytes, in the same order."""

from collections.abc import Iterator

import numpy as np

from dbinspect.formats.batch import PIECE_BYTES
from dbinspect.scan import Workers
from dbinspect.sources.base import TASK_RECORDS
from dbinspect.spans import Bytes, Ints, Mask, Spans, gather, groups
from dbinspect.stores.base import Chunk

_FEW = 16  # strings of one size, below which numpy's overhead outweighs its speed


def identical(
    inputs: Iterator[Chunk], records: Iterator[Chunk], workers: Workers, count: int
) -> Iterator[tuple[Ints, Ints]]:
    """The positions of entries that are equal side by side, until the two fall out of step."""
    pairs, expected = _side_by_side(inputs, records), count // TASK_RECORDS
    for ours, theirs, same in workers.map(_compared, pairs, expected=expected, fork=False):
        yield ours[same], theirs[same]
        if len(same) - same.sum() > max(len(same) // 2, 1):
            return


def _side_by_side(
    inputs: Iterator[Chunk], records: Iterator[Chunk]
) -> Iterator[tuple[Chunk, Chunk]]:
    ours, theirs = next(inputs, None), next(records, None)
    while ours and theirs:
        size = min(len(ours), len(theirs))
        yield ours.take(slice(size)), theirs.take(slice(size))
        ours = ours.take(slice(size, None)) or next(inputs, None)
        theirs = theirs.take(slice(size, None)) or next(records, None)


def _compared(pair: tuple[Chunk, Chunk]) -> tuple[Ints, Ints, Mask]:
    ours, theirs = pair
    same = _equal(ours.keys, theirs.keys) & _equal(ours.values, theirs.values)
    return ours.positions, theirs.positions, same


def _equal(first: Spans, second: Spans) -> Mask:
    same: Mask = first.sizes == second.sizes
    for size, rows in groups(np.where(same, first.sizes, 0)):
        if size and len(rows) < _FEW:
            same[rows] = [first[row] == second[row] for row in rows.tolist()]
        elif size:
            step = PIECE_BYTES // size + 1
            for start in range(0, len(rows), step):
                piece = rows[start : start + step]
                alike = _matrix(first, piece, size) == _matrix(second, piece, size)
                if not alike.all():
                    same[piece] = alike.all(axis=1)
    return same


def _matrix(strings: Spans, rows: Ints, size: int) -> Bytes:
    """With no copy where the strings lie end to end."""
    offsets = strings.offsets[rows]
    if (offsets[1:] - offsets[:-1] == size).all():
        return strings.buffer[offsets[0] : offsets[-1] + size].reshape(-1, size)
    return gather(strings.buffer, offsets, size)
