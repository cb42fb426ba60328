"""`verify`: does a database hold exactly this source?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dbinspect.analysis.coverage import Coverage
from dbinspect.analysis.findings import Finding
from dbinspect.analysis.offences import FIRST_KEYS
from dbinspect.conversion.options import Options
from dbinspect.conversion.pairing import labels_store
from dbinspect.conversion.plan import Plan
from dbinspect.database import Database, DatabaseLike, open
from dbinspect.errors import InputError
from dbinspect.formats.ocr import LABEL_PREFIX
from dbinspect.sources import cifar, open_sources
from dbinspect.sources.base import Reading
from dbinspect.sources.files import FileSource
from dbinspect.sources.merged import Merged
from dbinspect.sources.stored import StoredSource
from dbinspect.stores import open_store
from dbinspect.stores.detect import find_store
from dbinspect.text import StrPath, counted
from dbinspect.verification import findings
from dbinspect.verification.audit import Audit
from dbinspect.verification.comparing import TOLERANCE

_SELECTION = ("index", "key", "label", "per_label", "sample", "seed", "limit")


@dataclass(frozen=True)
class Verification:
    """The result of `verify`."""

    paths: list[Path]  # of the database, or of its train and test stores
    sources: list[Path]
    inputs: int
    coverage: Coverage
    labels_only: bool
    findings: list[Finding]
    notes: list[str]  # what was worked out, and any tolerance that was needed

    @property
    def ok(self) -> bool:
        return not (self.findings or self.coverage.damage)

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "ok": self.ok,
            "coverage": self.coverage.to_json(),
            "findings": [finding.to_json() for finding in self.findings],
        }


def stores_at(path: StrPath) -> list[Path]:
    """The store at a path, or the train and test stores that `convert` wrote into that folder."""
    path = Path(path)
    if not path.is_dir() or find_store(path):
        return [path]
    sets = [path.glob(it) for it in ("train", "cifar*_train_*", "test", "cifar*_test_*")]
    return [store for found in sets for store in found if find_store(store)] or [path]


def has_subdbs(path: DatabaseLike) -> bool:
    if isinstance(path, Database) or not find_store(path):
        return False
    with open_store(path) as store:
        return bool(store.subdbs)


def verify(
    database: DatabaseLike | Sequence[DatabaseLike],
    *sources: DatabaseLike,
    labels_only: bool = False,
    **options: Any,
) -> Verification:
    """Account for every input and every record: missing, extra, other label, other pixels.

    Resizing, grey, encoding and order are worked out. Other repairs are given as to `convert`.
    A selection chooses the records to verify, and then no input counts as missing.
    """
    if not sources:
        raise InputError(None, "verify needs a database, and then its source")
    chosen = {name: options.pop(name) for name in _SELECTION if name in options}
    settings = replace(Options(**options), shuffle=False, split=None, renumber=False)
    given = stores_at(database) if isinstance(database, str | Path) else database
    with Reading(settings) as reading:
        dbs = [
            _opened(it, reading).select(**chosen)
            for it in (given if isinstance(given, Sequence) else [given])
        ]
        records = Merged([StoredSource(db) for db in dbs])
        if any(db.store.subdbs for db in dbs) and not any(map(has_subdbs, sources)):
            reading.options = replace(settings, subdb=None)
        inputs = Merged(open_sources(_expanded(sources, records), reading))
        for source in inputs.sources:
            if isinstance(source, FileSource) and not labels_only:
                source.check_root(", or compare names and labels alone with --labels-only")
        plan = Plan(inputs, settings)
        targets = _targets(dbs, reading) if inputs.targets else None
        wanted = plan.shares[0].positions
        audit = Audit(
            inputs,
            wanted,
            plan.repairs,
            records,
            targets,
            labels_only=labels_only,
            workers=reading.workers,
        )
        selection = str(dbs[0].selection)
        found = list(_findings(audit, settings.skip_bad, whole=not selection))
        damage = tuple(it for db in dbs for it in db.damage)
        return Verification(
            [db.path for db in dbs],
            [source.path for source in inputs.sources],
            audit.identical + len(audit.matching.inputs) + len(inputs.rejects),
            Coverage(audit.identical + len(audit.matching.records), selection, damage),
            labels_only,
            found,
            [*(note for it in inputs.sources for note in it.notes), *plan.notes, *_notes(audit)],
        )


def _opened(database: DatabaseLike, reading: Reading) -> Database:
    if isinstance(database, Database):
        return database
    options = reading.options
    subdb = options.subdb if options.subdb and has_subdbs(database) else None
    return reading.enter_context(
        open(database, format=options.record_format, subdb=subdb, jobs=options.jobs)
    )


def _expanded(sources: Sequence[DatabaseLike], records: Merged) -> Sequence[DatabaseLike]:
    """A CIFAR folder as the files of both sets, or of the one that is nearest in size."""
    only = sources[0]
    if len(sources) > 1 or isinstance(only, Database) or not (sets := cifar.sets_in(Path(only))):
        return sources
    train, test = sets.values()
    count = records.count()
    return min((train, test, train + test), key=lambda files: abs(cifar.count(files) - count))


def _targets(dbs: list[Database], reading: Reading) -> Merged:
    """The stores of vector or float labels beside these."""
    if dbs[0].selection:
        raise InputError(dbs[0].path, "has its labels in a second store", "Verify all of it.")
    return Merged([StoredSource(_opened(labels_store(db.path), reading)) for db in dbs])


def _findings(audit: Audit, skip_bad: bool, *, whole: bool) -> Iterator[Finding]:
    if whole:
        absent, rejects = audit.missing, audit.inputs.rejects
        unreadable = audit.unreadable_among(absent if skip_bad else absent[:100])
        if skip_bad:
            absent, unreadable, rejects = absent[~np.isin(absent, list(unreadable))], {}, []
        yield from findings.missing(audit, absent, unreadable, rejects)
    yield from findings.extra(audit)
    yield from findings.labels(audit)
    yield from findings.differences(audit)
    if whole and not (len(audit.missing) or len(audit.extra)):
        yield from _other_entries(audit)


def _other_entries(audit: Audit) -> Iterator[Finding]:
    """Between two whole databases, the counts and other entries that are not records."""
    source, held = (it.sources[0] for it in (audit.inputs, audit.records))
    alone = len(audit.inputs.sources) == len(audit.records.sources) == 1
    if not (alone and isinstance(source, StoredSource) and isinstance(held, StoredSource)):
        return
    if source.format.name != held.format.name or source.count() != held.count():
        return
    ours, theirs = (
        {
            key: value
            for some in it.other_entries()
            for key, value in some
            if not key.startswith(LABEL_PREFIX)
        }
        for it in (source, held)
    )
    if keys := sorted({key for key, _ in ours.items() ^ theirs.items()}):
        message = f"the two differ in {counted(len(keys), 'entry', 'entries')} beside the records"
        yield Finding(
            "value", "error", len(keys), message, "Copy the store whole.", tuple(keys[:FIRST_KEYS])
        )


def _notes(audit: Audit) -> Iterator[str]:
    changes = list(+audit.changes)
    if (np.diff(audit.found["position"]) < 0).any():
        changes.append("shuffled or otherwise reordered")
    if changes:
        yield f"worked out from the database: {', '.join(changes)}"
    if audit.tolerated:
        yield f"{counted(audit.tolerated, 'record')} within the JPEG tolerance: {TOLERANCE}"
