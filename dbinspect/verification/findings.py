"""What an audit found, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dbinspect.analysis.findings import Finding
from dbinspect.analysis.offences import FIRST_KEYS
from dbinspect.sources.base import Failures, Reject
from dbinspect.sources.merged import Merged
from dbinspect.spans import Ints
from dbinspect.text import command, counted, key_bytes, show_key
from dbinspect.verification import comparing
from dbinspect.verification.audit import Audit

_AGAIN = "Convert the source again."
_CAUSES = {
    comparing.SWAPPED: ("Red and blue channels are swapped (RGB for BGR)", ["--swap-channels"]),
    comparing.INTERLEAVED: (
        "The layout is interleaved (HWC) where Caffe wants planes (CHW)",
        ["--layout", "hwc"],
    ),
    comparing.TRANSPOSED: ("The layout is transposed, with rows for columns", []),
}
_PLAIN_LABELS = 1 << 31


def _keys(records: Merged, positions: Ints) -> tuple[bytes, ...]:
    first = np.sort(positions)[:FIRST_KEYS]
    return tuple(key for keys in records.key_columns(first) for key in keys)


def _have(count: int, noun: str, verbs: str) -> str:
    return f"{counted(count, noun)} {verbs.split('/')[count != 1]}"


def missing(
    audit: Audit, positions: Ints, unreadable: Failures, rejects: list[Reject]
) -> Iterator[Finding]:
    if not (count := len(positions) + len(rejects)):
        return
    inputs, fix = audit.inputs, _AGAIN
    bad = [*rejects, *(Reject(inputs.where(at), unreadable[at]) for at in sorted(unreadable)[:1])]
    contents = audit.matching.inputs["content"][
        np.isin(audit.matching.inputs["position"], positions)
    ]
    cause = ""
    if bad:
        cause = f"{len(rejects) + len(unreadable):,} cannot be converted, such as {bad[0]}"
        fix = "Mend them and convert again; or accept their absence with --skip-bad."
    elif contents.all() and np.isin(contents, audit.found["content"]).all():
        cause = "Each has the same pixels as a record that is there."
        fix = "If duplicates were dropped on purpose, verify with --dedupe."
    keys = _keys(inputs, positions) + tuple(key_bytes(it.where) for it in rejects[:FIRST_KEYS])
    where = inputs.where(int(positions[0])) if len(positions) else rejects[0].where
    message = f"{_have(count, 'input', 'is/are')} not in the database"
    yield Finding("missing", "error", count, message, fix, keys[:FIRST_KEYS], cause, where=where)


def extra(audit: Audit) -> Iterator[Finding]:
    if count := len(audit.extra):
        message = f"{_have(count, 'record', 'is/are')} not in the source"
        fix = (
            "Give every source that went in; or drop them with `dbinspect convert --exclude-keys`."
        )
        yield Finding("extra", "error", count, message, fix, _keys(audit.records, audit.extra))


def labels(audit: Audit) -> Iterator[Finding]:
    wrong = (audit.given["label"] != audit.found["label"]) & audit.labelled
    positions = audit.found["position"][wrong]
    if not len(positions):
        return
    given, found, first = (
        audit.given["label"][wrong],
        audit.found["label"][wrong],
        positions.argmin(),
    )
    keys = _keys(audit.records, positions)
    message = f"{_have(len(positions), 'record', 'has/have')} another label than the source gives"
    cause, fix = "", _AGAIN
    if max(given[first], found[first]) < _PLAIN_LABELS:
        message += f": {show_key(keys[0])} has {found[first]}, not {given[first]}"
        mapping = set(
            zip(audit.given["label"].tolist(), audit.found["label"].tolist(), strict=True)
        )
        if len(positions) > 2 and len(mapping) == len(dict(mapping)):
            cause = "Each label of the source has become one other label throughout."
            fix = "If that was meant, verify with the same --relabel or --names."
    else:
        message += ", counting boxes, text and targets"
    yield Finding("label", "error", len(positions), message, fix, keys, cause)


def differences(audit: Audit) -> Iterator[Finding]:
    verdicts = dict(audit.verdicts)
    for position in audit.found["position"][audit.given["rest"] != audit.found["rest"]].tolist():
        verdicts.setdefault(position, comparing.Verdict("value", "a fork's field is not the same"))
    for rule, what in (("pixels", "pixels"), ("value", "bytes")):
        own = {at: verdicts[at] for at in sorted(verdicts) if verdicts[at].rule == rule}
        if not own:
            continue
        keys = _keys(audit.records, np.array(list(own)))
        looked_at = [verdict for verdict in own.values() if verdict.detail]
        message = f"{_have(len(own), 'record', 'has/have')} other {what} than the source gives"
        if detail := next(iter(own.values())).detail:
            message += f": in {show_key(keys[0])}, {detail}"
        cause, fix = "", _AGAIN
        if causes := Counter(it.cause for it in looked_at if it.cause).most_common(1):
            (cause, flags), count = _CAUSES[causes[0][0]], causes[0][1]
            cause += "." if count == len(looked_at) else f" in {count:,} of {len(looked_at):,}."
            if (
                flags
                and count == len(looked_at)
                and 2 * len(own) > len(audit.found) + audit.identical
            ):
                fix = command("convert", audit.records.path, "NEW", *flags)
        elif any("its input cannot" in it.detail for it in looked_at):
            fix = "Restore the inputs, or compare names and labels alone with --labels-only."
        yield Finding(rule, "error", len(own), message, fix, keys, cause)
