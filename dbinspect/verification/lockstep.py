"""The quick way through the usual case: the same keys and bytes, in the same order."""

from collections.abc import Iterator

import numpy as np

from dbinspect.formats.batch import PIECE_BYTES
from dbinspect.spans import Ints, Mask, Spans, gather, groups
from dbinspect.stores.base import Chunk

_FEW = 16  # strings of one size, below which numpy's overhead outweighs its speed


def identical(inputs: Iterator[Chunk], records: Iterator[Chunk]) -> Iterator[tuple[Ints, Ints]]:
    """The positions of entries that are equal side by side, until the two fall out of step."""
    ours, theirs = next(inputs, None), next(records, None)
    while ours and theirs:
        size = min(len(ours), len(theirs))
        first, second = ours.take(slice(size)), theirs.take(slice(size))
        same = _equal(first.keys, second.keys) & _equal(first.values, second.values)
        yield first.positions[same], second.positions[same]
        if size - same.sum() > max(size // 2, 1):
            return
        ours = ours.take(slice(size, None)) or next(inputs, None)
        theirs = theirs.take(slice(size, None)) or next(records, None)


def _equal(first: Spans, second: Spans) -> Mask:
    same: Mask = first.sizes == second.sizes
    for size, rows in groups(np.where(same, first.sizes, 0)):
        if size and len(rows) < _FEW:
            same[rows] = [first[row] == second[row] for row in rows.tolist()]
        elif size:
            step = PIECE_BYTES // 2 // size + 1
            for start in range(0, len(rows), step):
                piece = rows[start : start + step]
                ours, theirs = (
                    gather(it.buffer, it.offsets[piece], size) for it in (first, second)
                )
                if not np.array_equal(ours, theirs):
                    same[piece] = (ours == theirs).all(axis=1)
    return same
