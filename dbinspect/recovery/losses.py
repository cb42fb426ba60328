"""Which ranges of keys are lost, once the recovered keys are known."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dbinspect.spans import Spans
from dbinspect.stores.base import Damage

_NUMBER = re.compile(rb"[0-9]{1,18}(?![0-9])")


class Loss(NamedTuple):
    """Keys between two recovered ones. None stands for the start, or the end, of the store."""

    after: bytes | None
    before: bytes | None
    records: int | None  # at most, as the numbers in the keys tell; None where they do not
    partly: bool = False  # whether other keys between the two were recovered


class Ranges:
    """The ranges of keys that damage touches, joined where they overlap."""

    def __init__(self, damage: Iterable[Damage]) -> None:
        self.starts: list[bytes] = []
        self.stops: list[bytes] = []
        for start, stop in sorted((it.start or b"", it.stop or _END) for it in damage):
            if self.stops and start <= self.stops[-1]:
                self.stops[-1] = max(self.stops[-1], stop)
            else:
                self.starts.append(start)
                self.stops.append(stop)

    def touch(self, after: bytes | None, before: bytes | None) -> bool:
        """Whether any of them reaches between two keys."""
        first = bisect_right(self.stops, after or b"")
        return first < len(self.starts) and self.starts[first] < (before or _END)


_END = b"\xff" * 10_000  # follows every key


class KeyTrail:
    """Follows the recovered keys, in order, to narrow what the damage may have cost."""

    def __init__(self, damage: Iterable[Damage]) -> None:
        self._ranges = Ranges(damage)
        self._last: bytes | None = None
        self._number = -1
        self._gaps: list[Loss] | None = []  # None unless every key starts with a rising number
        # Around each range, the nearest recovered keys; and whether any lie within it.
        self._around = [Loss(None, None, None) for _ in self._ranges.starts]
        self._passed = 0

    def see(self, keys: Spans) -> None:
        self._see_ranges(keys)
        if self._gaps is not None:
            gaps = self._gaps_in(keys)
            self._gaps = None if gaps is None else self._gaps + gaps
        self._last = keys[-1]

    def _see_ranges(self, keys: Spans) -> None:
        for at in range(self._passed, len(self._around)):
            first = bisect_right(keys, self._ranges.starts[at])
            stop = bisect_left(keys, self._ranges.stops[at])
            after, _, _, partly = self._around[at]
            if first:
                on_the_edge = keys[first - 1] == self._ranges.starts[at]
                after = keys[first - 1] if on_the_edge or not partly else after
            before = keys[stop] if stop < len(keys) else None
            self._around[at] = Loss(after, before, None, partly or first < stop)
            self._passed += before is not None

    def _gaps_in(self, keys: Spans) -> list[Loss] | None:
        width = len(match[0]) if (match := _NUMBER.match(keys[0])) else 0
        digits = keys.matrix(width + 1) - np.uint8(ord("0"))
        if not width or (digits[:, :-1] > 9).any() or (digits[:, -1] <= 9).any():
            return None
        numbers = digits[:, :-1] @ 10 ** np.arange(width)[::-1]
        steps = np.diff(numbers, prepend=self._number)
        self._number = int(numbers[-1])
        return [
            Loss(keys[row - 1] if row else self._last, keys[row], int(steps[row]) - 1)
            for row in np.flatnonzero(steps > 1).tolist()
        ]

    def losses(self, missing: int | None) -> list[Loss]:
        """`missing` is the number of entries that are lost, if the store's header tells."""
        if self._gaps is None:
            return list(dict.fromkeys(self._around))
        gaps = [gap for gap in self._gaps if self._ranges.touch(gap.after, gap.before)]
        rest = None if missing is None else missing - sum(gap.records or 0 for gap in gaps)
        if rest != 0 and self._ranges.touch(self._last, None):
            gaps.append(Loss(self._last, None, rest if rest and rest > 0 else None))
        return gaps
