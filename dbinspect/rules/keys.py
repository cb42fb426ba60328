"""Keys, which decide the order in which Caffe reads."""

from __future__ import annotations

import numpy as np

from dbinspect.rules import fixes
from dbinspect.rules.base import Verdict, Verdicts, count_of, listed, rule
from dbinspect.rules.subject import SEQUENTIAL, Subject
from dbinspect.spans import Ints
from dbinspect.text import counted, show_key


def _counts_records(subject: Subject) -> bool:
    """Whether the numbers in the keys count the records, and are not dates or classes."""
    steps = subject.key_steps
    distinct = steps.numbered - count_of(steps.steps.values == 0)
    numbered = subject.format in SEQUENTIAL and steps.numbered >= 0.9 * subject.count > 0
    return numbered and 5 * distinct >= steps.numbered and steps.highest < 10 * (distinct + 1)


def _indexed(subject: Subject) -> bool:
    steps = subject.key_steps
    in_order = not (steps.steps.values < 0).any()
    return steps.indexed == steps.numbered and in_order and _counts_records(subject)


def repeated_indices(subject: Subject) -> Ints:
    """The rows whose keys have the index of the key before."""
    steps = subject.key_steps
    rows: Ints = steps.rows.values[(steps.steps.values == 0) & _indexed(subject)]
    return rows


def _with_previous(subject: Subject, row: int) -> list[str]:
    return [show_key(key) for key in subject.keys(np.array([row - 1, row], np.int64))]


@rule("key-order", "warning")
def key_order(subject: Subject) -> Verdicts:
    """Numbers in the keys are not padded, so 10 sorts before 2."""
    steps = subject.key_steps
    rows = steps.rows.values[steps.steps.values < 0]
    if len(rows) and _counts_records(subject):
        before, after = _with_previous(subject, rows[0])
        yield Verdict(
            f"the keys sort as text, so {before} comes before {after}",
            rows=subject.only(rows),
            cause='the keys were written with str(i), not "%08d" % i',
            caffe="reads in that order, so its outputs do not line up with the list",
            fix=fixes.rearrange(subject, "renumbered", "--renumber"),
        )


@rule("key-gaps", "warning")
def key_gaps(subject: Subject) -> Verdicts:
    """An index is missing among `%08d_name` keys: the converter skipped that line of its list.

    Plain numbers may have gaps, which is how sets are split, and other writers may count from 1.
    """
    in_step = all(other.count == subject.count for other in subject.partners)
    if not (subject.whole and in_step and _indexed(subject)):  # `pair-mismatch` tells of the rest
        return
    rows, steps = subject.key_steps.rows.values, subject.key_steps.steps.values
    gaps = steps > 1
    # convert_imageset counts from 0, and ends each record with the `encoded` field.
    if not subject.db.sample[0][1].endswith((b"\x38\x00", b"\x38\x01")):
        gaps &= (rows > 0) | (steps > 2)
    if not gaps.any():
        return
    missing, afters = int((steps[gaps] - 1).sum()), subject.keys(rows[gaps][:6].astype(np.int64))
    stops = [int(key.partition(b"_")[0]) for key in afters]
    ranges = (
        str(stop - 1) if step == 2 else f"{stop - step + 1} to {stop - 1}"
        for stop, step in zip(stops, steps[gaps].tolist(), strict=False)
    )
    yield Verdict(
        f"{counted(missing, 'index is', 'indices are')} missing from the keys: "
        f"{listed(ranges)}{', ...' * (count_of(gaps) > 6)}",
        rows=subject.only(rows[gaps]),
        count=missing,
        cause="the converter skipped lines: a missing file, a tab, a space too many or a "
        "byte-order mark; each key shown follows a gap",
        caffe="trains without those images",
        fix="Convert the list again with `dbinspect convert`, which names every bad line.",
    )


@rule("key-repeats", "warning")
def key_repeats(subject: Subject) -> Verdicts:
    """Two `%08d_name` keys have one index: the store was converted into more than once."""
    if len(rows := repeated_indices(subject)):
        first, second = _with_previous(subject, rows[0])
        copies = (subject.twins >= 0).any()
        mend = ("deduped", "--dedupe") if copies else ("renumbered", "--renumber")
        yield Verdict(
            f"{counted(len(rows), 'key has', 'keys have')} the same index as the key before, "
            f"such as {second} after {first}",
            rows=subject.only(rows),
            cause="the converter ran again into a store that it had already filled",
            caffe="reads the records of every run",
            fix=fixes.rearrange(subject, *mend),
        )
