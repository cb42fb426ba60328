"""Pairing inputs with records, from the surest evidence down to the weakest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from dbinspect.analysis.content_hash import Hashes
from dbinspect.spans import Array, Ints
from dbinspect.verification.fingerprints import part_hash, unordered

# A measure of the numbers of some inputs and of some records, given their positions.
Measuring = Callable[[Callable[[Array], Hashes], Ints, Ints], tuple[Hashes, Hashes]]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_PARTS = 3


class Matching:
    """`partners` has, for each row of the inputs' prints, a row of the records' prints or -1."""

    def __init__(self, inputs: Array, records: Array, identical: int) -> None:
        """`identical` pairs were found before, with the same keys and in the same order."""
        self.inputs, self.records, self._identical = inputs, records, identical
        self.partners = np.full(len(inputs), -1)
        self._taken = np.zeros(len(records), bool)

    def unpaired(self) -> tuple[Ints, Ints]:
        return np.flatnonzero(self.partners < 0), np.flatnonzero(~self._taken)

    def pairs(self, column: str) -> tuple[Array, Array]:
        """A column of the paired inputs, and of their records."""
        paired = self.partners >= 0
        return self.inputs[column][paired], self.records[column][self.partners[paired]]

    def shared(self, column: str) -> bool:
        """Whether at least half of the smaller side finds its value on the other."""
        few, many = sorted((self.inputs[column], self.records[column]), key=len)
        return bool(2 * (np.isin(few, many) & (few != 0)).sum() >= max(len(few), 1))

    def by_name(self) -> bool:
        """Pair by the file names in the keys, with or without folders, if they have those."""
        column = next(filter(self.shared, ("name", "base")), None)
        for columns in ((column, "label"), (column,)) if column else ():
            self.on(*columns)
        return column is not None

    def by_content(self, measuring: Measuring) -> None:
        for evidence in (("content", "label"), ("content",)):
            for first in (("key",), ("name",), ()):
                self.on(*first, *evidence)
        self.on("name")
        self._on_measure(unordered, measuring)
        trusted = [column for column in ("key", "position") if self._agree_in(column)]
        if "key" in trusted and self._in_step():
            self.on("key")
        for part in range(_PARTS):
            self._on_measure(partial(part_hash, part, _PARTS), measuring)
        for column in trusted:
            self.on(column)

    def _agree_in(self, column: str) -> bool:
        """Whether the pairs so far mostly agree in a column, or are too few to tell."""
        ours, theirs = self.pairs(column)
        found = len(ours) + self._identical
        agreeing = int((ours == theirs).sum()) + self._identical
        few = 10 * found < min(len(self.inputs), len(self.records))
        return few or 2 * agreeing >= found

    def _in_step(self) -> bool:
        return len(self.inputs) == len(self.records) or not self._taken.any()

    def on(self, *columns: str) -> None:
        """Pair what is equal in all these columns. A hash of 0 is equal to nothing."""
        ours, theirs = self.unpaired()
        if len(ours) and len(theirs):
            self._join(
                ours,
                _mixed(self.inputs, ours, columns),
                theirs,
                _mixed(self.records, theirs, columns),
            )

    def _on_measure(self, measure: Callable[[Array], Hashes], measuring: Measuring) -> None:
        ours, theirs = self.unpaired()
        if len(ours) and len(theirs):
            positions = self.inputs["position"][ours], self.records["position"][theirs]
            first, second = measuring(measure, *positions)
            self._join(ours, first, theirs, second)

    def _join(self, ours: Ints, first: Hashes, theirs: Ints, second: Hashes) -> None:
        """Where a value repeats, the nth of one side goes with the nth of the other."""
        ours, first, theirs, second = (
            ours[first != 0],
            first[first != 0],
            theirs[second != 0],
            second[second != 0],
        )
        order, other = np.argsort(first, kind="stable"), np.argsort(second, kind="stable")
        first, second = first[order], second[other]
        repeat = np.arange(len(first)) - np.searchsorted(first, first)
        at = np.searchsorted(second, first) + repeat
        found = np.flatnonzero(at < len(second))
        found = found[second[at[found]] == first[found]]
        partners = theirs[other[at[found]]]
        self.partners[ours[order[found]]], self._taken[partners] = partners, True


def _mixed(prints: Array, rows: Ints, columns: tuple[str, ...]) -> Hashes:
    mixed, known = np.ones(len(rows), np.uint64), np.ones(len(rows), bool)
    for column in columns:
        values = prints[column][rows]
        mixed = mixed * _MIXER + values.astype(np.uint64)
        if values.dtype == np.uint64:
            known &= values != 0
    return mixed * known
