"""The same pixels more than once.

Records are compared by a 64-bit hash of their decoded pixels, so raw and PNG copies match.
"""

from __future__ import annotations

import numpy as np

from dbinspect.rules import fixes
from dbinspect.rules.base import (
    Verdict,
    Verdicts,
    count_of,
    first_rows,
    listed,
    percent,
    rule,
    stretches,
)
from dbinspect.rules.keys import repeated_indices
from dbinspect.rules.probes.twins import first_matches
from dbinspect.rules.subject import Subject
from dbinspect.spans import Mask
from dbinspect.text import counted

_GROUPS, _MEMBERS = 10, 1000


def conflicting(subject: Subject) -> Mask:
    """Every member of the groups whose labels, boxes or targets are not all the same."""
    twins, ledger = subject.twins, subject.ledger
    columns = [ledger.labels.values, ledger.notes.values]
    columns += [it.ledger.hashes.values for it in subject.partners if it.count == subject.count]
    disputed = np.zeros(subject.count + 1, bool)  # by a group's first row; -1 stays false
    for at in stretches(subject.count):
        firsts = twins[at]
        for column in columns:
            disputed[firsts[(firsts >= 0) & (column[firsts] != column[at])]] = True
    members = np.zeros(subject.count, bool)
    for at in stretches(subject.count) if disputed.any() else ():
        members[at] = disputed[twins[at]]
    return members


def surplus(subject: Subject) -> Mask:
    """The records that repeat an earlier one, label and all."""
    rows = ~conflicting(subject)
    for at in stretches(subject.count):
        firsts = subject.twins[at]
        rows[at] &= (firsts >= 0) & (firsts != np.arange(at.start, at.start + len(firsts)))
    return rows


def _groups(subject: Subject, rows: Mask) -> tuple[tuple[bytes, ...], ...]:
    firsts = list(dict.fromkeys(subject.twins[first_rows(rows, 1000)].tolist()))[:_GROUPS]
    members = [first_rows(subject.twins == first, _MEMBERS) for first in firsts]
    every = np.sort(np.concatenate(members))
    keys = dict(zip(every.tolist(), subject.keys(every), strict=True))
    return tuple(tuple(keys[row] for row in group.tolist()) for group in members)


@rule("label-conflict", "warning")
def label_conflict(subject: Subject) -> Verdicts:
    """The same pixels stand under different labels, boxes, targets or paired masks."""
    rows = conflicting(subject)
    if not rows.any():
        return
    group = subject.twins == subject.twins[rows.argmax()]
    labels = np.unique(subject.ledger.labels.values[group]).tolist()
    first = f"; the first has the labels {listed(labels)}" * (len(labels) > 1)
    yield Verdict(
        f"{count_of(rows):,} records share their pixels with one that is labelled otherwise{first}",
        rows=rows,
        groups=_groups(subject, rows),
        cause="one file was filed under two classes, or the writer stored one buffer again; the "
        "fix keeps the first of each, so see that its label is the right one",
        caffe="trains towards both labels, so the loss cannot reach 0",
        fix=fixes.rearrange(subject, "deduped", "--dedupe"),
    )


@rule("duplicates", "warning")
def duplicates(subject: Subject) -> Verdicts:
    """Records repeat earlier ones. It is a note below 1% of the records.

    The first of each group is not at fault. Blank images, masks and label vectors are left out.
    """
    rows = surplus(subject)
    if not (count := count_of(rows)):
        return
    share, distinct = count / subject.count, subject.count - count
    cause = "files were listed more than once, perhaps to balance the classes"
    if distinct == 1:
        cause = "the writer stored one buffer again and again"
    elif len(repeated_indices(subject)):
        cause = "the list was converted more than once, as key-repeats shows"
    yield Verdict(
        f"{count:,} of {subject.count:,} records ({percent(share)}) "
        f"{'repeats an earlier one' if count == 1 else 'repeat earlier ones'}, "
        f"which leaves {distinct:,}",
        rows=rows,
        groups=_groups(subject, rows),
        cause=cause,
        caffe="gives the repeated records more weight",
        fix=fixes.rearrange(subject, "deduped", "--dedupe"),
        severity="warning" if share >= 0.01 else "note",
    )


@rule("split-leak", "warning")
def split_leak(subject: Subject) -> Verdicts:
    """Records are also in the store given by `--against`, or in the net's training store."""
    for other in subject.references:
        if leak := _leak(subject, other):
            yield leak
    training = {feed.layer for feed in subject.feeds if feed.net.phase == "TRAIN"}
    # A solver may score the training store on purpose, beside a real test store.
    for feed in () if subject.stands_in or subject.splits else subject.feeds:
        if training and feed.layer not in training:
            yield Verdict(
                "the net is tested on the store that it trains on",
                count=subject.count,
                caffe="reports an accuracy that new data will not reach",
                fix="Name a test store on this line.",
                where=str(feed.source.line),
            )


def _leak(subject: Subject, other: Subject) -> Verdict | None:
    hashes, others = subject.ledger.hashes.values, other.ledger.hashes.values
    matches = first_matches(hashes, subject.comparable, others, others != 0)
    rows = matches >= 0
    if not (count := count_of(rows)):
        return None
    shown = first_rows(rows, _GROUPS)
    partners, places = np.unique(matches[shown].astype(np.int64), return_inverse=True)
    other_keys = other.keys(partners)
    drop = fixes.drop(subject, "split-leak", "--against", fixes.argument(other.path))
    return Verdict(
        f"{counted(count, 'record')} ({percent(count / subject.count)}) "
        f"{'is' if count == 1 else 'are'} also in {other.path}",
        rows=rows,
        groups=tuple(zip(subject.keys(shown), (other_keys[at] for at in places), strict=True)),
        cause="the set had duplicates when it was split, or the lists overlap",
        caffe="reports a test accuracy that is too high",
        fix=drop if count < subject.count else "Split the data again: nothing here is new.",
    )
