"""Class labels.

They are judged as classes unless the net uses them otherwise, or the targets are held elsewhere.
"""

from __future__ import annotations

from collections import Counter
from itertools import islice
from math import sqrt
from statistics import median
from typing import NamedTuple

import numpy as np

from dbinspect.nets.layers import VALUE_LOSSES
from dbinspect.rules import fixes
from dbinspect.rules.base import (
    ON_READ,
    TARGETS,
    Verdict,
    Verdicts,
    count_of,
    listed,
    percent,
    rule,
)
from dbinspect.rules.subject import SEQUENTIAL, Subject
from dbinspect.spans import Mask
from dbinspect.text import counted

_USUAL_BATCH = 32


class _Classes(NamedTuple):
    """How often each label occurs, in rising order. Those that the net ignores are left out."""

    valid: dict[int, int]
    invalid: dict[int, int]
    limit: int | None  # the classes that the net scores
    ignoring: bool


def _classes(subject: Subject) -> _Classes:
    uses = [use for use in subject.uses if use.top == 1 and use.as_classes]
    counts: Counter[int] = Counter()
    if uses or _probably_classes(subject):
        for label, count in subject.survey.tally.labels.items():
            counts[label or 0] += count
    if subject.format not in SEQUENTIAL or "fork-label" in subject.records:
        counts.clear()
    ignored = counts.keys() & {use.ignore_label for use in uses}
    limit = min((use.classes for use in uses if use.classes), default=None)
    found = _Classes({}, {}, limit, bool(ignored))
    for label in sorted(counts.keys() - ignored):
        in_range = label >= 0 and (limit is None or label < limit)
        (found.valid if in_range else found.invalid)[label] = counts[label]
    return found


def _probably_classes(subject: Subject) -> bool:
    tally = subject.survey.tally
    readers = [use.layer.type for use in subject.uses if use.top == 1]
    if subject.feeds and all(reader in VALUE_LOSSES for reader in readers):
        return False
    if tally.labels.keys() <= {None} or tally.box_labels:
        return False
    if subject.role == TARGETS and any(len(it.survey.tally.labels) > 1 for it in subject.partners):
        return False  # those of the images are judged
    elsewhere = subject.partners or subject.holds_targets or tally.targets.count
    return len({label or 0 for label in tally.labels}) > 1 or not (elsewhere or _detects(subject))


def _detects(subject: Subject) -> bool:
    return subject.format == "ssd" and -1 in subject.survey.tally.labels


def _with_labels(subject: Subject, labels: dict[int, int]) -> Mask:
    unread = subject.records["record-unparsable"] | subject.records["record-format"]
    return np.isin(subject.ledger.labels.values, list(labels)) & ~unread


@rule("label-range", "error", ON_READ)
def label_range(subject: Subject) -> Verdicts:
    """A label is negative, or not below the net's `num_output`. `ignore_label` is respected."""
    classes = _classes(subject)
    if not classes.invalid:
        return
    rows = _with_labels(subject, classes.invalid)
    allowed = f"the net's 0 to {classes.limit - 1}" if classes.limit else "0 and up"
    cause, fix = _range_fix(subject, classes)
    yield Verdict(
        f"{counted(count_of(rows), 'record has a label', 'records have labels')} outside "
        f"{allowed}: {listed(classes.invalid)}",
        rows=rows,
        cause=cause,
        caffe="trains on silently, reading and writing outside the scores",
        fix=fix,
    )


def _range_fix(subject: Subject, classes: _Classes) -> tuple[str, str]:
    valid, invalid, limit, ignoring = classes
    every = sorted(valid | invalid)
    if len(every) == 1:
        return "the records were given no real labels", "Write the store again, with labels."
    stray = bool(valid) and max(invalid.values()) * 2 <= median(valid.values())
    numbered = every in ([-1, 1], list(range(1, len(every) + 1)))
    fits = len(every) <= (limit or len(every)) and not ignoring
    if fits and (numbered or not (stray or 0 in valid)):
        cause = "the classes are not numbered from 0"
        return cause, fixes.convert(subject, "relabelled", "--relabel", "compact")
    if every[-1] in invalid and every[-1] > 0 and not stray:
        return (
            "the net was made for fewer classes",
            f"Set num_output: {every[-1] + 1} for the scores.",
        )
    cause = "a mistake in the list, or a mark for `no label` that ignore_label should name"
    return cause, fixes.drop(subject, "label-range")


@rule("label-gaps", "warning", ON_READ)
def label_gaps(subject: Subject) -> Verdicts:
    """The labels do not run from 0 without a gap.

    It is a note where the set is so small that rare classes may be absent by chance.
    """
    valid, invalid, _, ignoring = _classes(subject)
    if invalid or len(valid) < 2 or not subject.whole or max(valid) < len(valid):
        return
    needed = max(valid) + 1
    absent = listed(islice((n for n in range(needed) if n not in valid), 6))
    absent += ", ..." * (needed - len(valid) > 6)
    message = f"the labels run from {min(valid)} to {max(valid)}, and no record has {absent}"
    if _absent_by_chance(valid):
        fix = f"None is needed, if the net has num_output: {needed} or more."
        cause = "the set is small, and these classes are rare"
        yield Verdict(message, fix, cause, count=needed - len(valid), severity="note")
        return
    compact = fixes.convert(subject, "relabelled", "--relabel", "compact")
    yield Verdict(
        message,
        count=needed - len(valid),
        cause="the classes are counted from 1"
        if min(valid) == 1 and needed == len(valid) + 1
        else "the labels are identifiers, or classes were left out; number all splits alike",
        caffe=f"needs num_output: {needed} for these {len(valid):,} classes, and gives no warning",
        fix=f"Keep num_output at {needed} or more." if ignoring else compact,
    )


def _absent_by_chance(counts: dict[int, int]) -> bool:
    low, high, present = min(counts), max(counts), len(counts)
    if low > high - low or (
        low == 1 and high == present and (high < 8 or min(counts.values()) > 2)
    ):
        return False  # they start from another number
    few = high + 1 - present <= present / 2 and min(counts.values()) < 10
    return few or (present >= 5 and median(counts.values()) == 1)


@rule("label-order", "warning", ON_READ)
def label_order(subject: Subject) -> Verdicts:
    """Records of one class stand together, and Caffe does not shuffle.

    The label changes less than half as often as after a shuffle. A store that a net reads only
    for testing may be in any order.
    """
    valid = _classes(subject).valid
    total, training = sum(valid.values()), [it for it in subject.feeds if it.net.phase == "TRAIN"]
    if total < 20 or subject.db.selection or (subject.feeds and not training):
        return
    alike = sum((count / total) ** 2 for count in valid.values())
    labels = subject.ledger.labels.values
    labels = labels if total == len(labels) else labels[_with_labels(subject, valid)]
    changes, expected = count_of(labels[1:] != labels[:-1]), total * (1 - alike)
    if alike > 0.9 or changes > min(expected / 2, expected - 4 * sqrt(expected * alike)):
        return
    size = next((feed.batch_size for feed in training if feed.batch_size > 1), _USUAL_BATCH)
    batches = labels[: len(labels) // size * size].reshape(-1, size)
    share = (batches.min(axis=1) == batches.max(axis=1)).mean() if len(batches) else 0
    by_name = subject.key_steps.numbered < subject.count
    yield Verdict(
        f"the label changes {counted(changes, 'time')} in {total:,} records, and would about "
        f"{expected:,.0f} times if shuffled; {percent(share)} of batches of {size} have one class",
        count=total,
        cause="a store sorts its keys, and these start with the class, which undid any shuffle"
        if by_name
        else "the list was not shuffled",
        caffe="reads in key order, so the loss swings and the net may never learn",
        fix=fixes.rearrange(subject, "shuffled", "--shuffle"),
    )


@rule("label-single", "warning", ON_READ)
def label_single(subject: Subject) -> Verdicts:
    """Every record has the same label.

    That is fine for masks and label vectors, and where a paired store or the record itself holds
    the targets.
    """
    valid, invalid, _, ignoring = _classes(subject)
    if len(valid) == 1 and subject.count > 1 and subject.whole and not (invalid or ignoring):
        unset = subject.survey.tally.labels.keys() == {None}
        yield Verdict(
            "no record has a label" if unset else f"every record has the label {min(valid)}",
            count=subject.count,
            cause="the labels were not written, or not read: convert_imageset reads a word as 0",
            caffe="learns to give one answer, and reports a perfect accuracy",
            fix="Convert again with labels. If another store holds them, check with --paired DB.",
        )


@rule("label-imbalance", "note", ON_READ)
def label_imbalance(subject: Subject) -> Verdicts:
    """The commonest class has at least 50 records, and ten times those of the rarest."""
    valid = _classes(subject).valid
    if len(valid) < 2 or not subject.whole or max(valid) >= 2 * len(valid):
        return
    most, least = max(valid, key=valid.__getitem__), min(valid, key=valid.__getitem__)
    if valid[most] >= max(50, 10 * valid[least]):
        yield Verdict(
            f"label {most} has {valid[most]:,} records and label {least} has {valid[least]:,}; "
            f"always guessing {most} scores {percent(valid[most] / sum(valid.values()))}",
            count=valid[most],
            caffe="weighs every record alike, so rare classes may go unlearned",
            fix="Judge accuracy against that score, or weigh the classes with an InfogainLoss.",
        )
