"""The store's files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dbinspect.errors import DamagedStoreError
from dbinspect.rules import fixes
from dbinspect.rules.base import ON_ALL, ON_READ, ON_STUDY, Verdict, Verdicts, listed, rule
from dbinspect.rules.subject import Subject
from dbinspect.stores.base import Damage
from dbinspect.stores.lmdb_header import CAFFE_BUILD
from dbinspect.text import command, counted, show_size

if TYPE_CHECKING:
    from dbinspect.rules.study import Study

_SLACK = 1 << 20  # bytes that any store may waste
_LEVELDB_OVERHEAD = 32  # bytes an entry, beside its key and value


@rule("store-empty", "error", ON_ALL)
def store_empty(subject: Subject) -> Verdicts:
    """The store has no records."""
    if subject.whole and not subject.count:
        yield Verdict(
            "the store has no records",
            cause="the converter probably skipped every line: convert_imageset does so, and exits "
            "with 0, when it finds no file under its root folder",
            caffe="crashes as it reads the first record",
            fix="Convert again with `dbinspect convert`, which names every line it cannot read.",
        )


@rule("store-damaged", "error", ON_STUDY)
def store_damaged(study: Study) -> Verdicts:
    """Part of the store's files is cut off, zeroed or corrupt.

    The finding says which keys are out of reach and how many records `salvage` gets. Other rules
    judge the records that are left.
    """
    for subject in study.subjects:
        if subject.db.damage:
            yield _damaged(subject.path, subject.db.damage, subject)
    for path, error in study.unopened.items():
        yield _damaged(Path(path or ""), [Damage(error.cause.removeprefix("damaged: "))], None)


def _damaged(path: Path, damage: Sequence[Damage], subject: Subject | None) -> Verdict:
    from dbinspect.recovery.salvage import recoverable

    subdb = subject.subdb if subject else None
    try:
        saved = recoverable(path, subdb)
    except DamagedStoreError:
        saved = 0
    options = ["--subdb", subdb] if subdb else []
    salvage = command("salvage", fixes.argument(path), fixes.fresh(path, "salvaged"), *options)
    outcomes = {
        "lmdb": "is killed, or reads wrong bytes, when it comes to the damage",
        "leveldb": "refuses to open it, or reads on without the lost records",
        None: "cannot open it",
    }
    return Verdict(
        f"{listed(damage, 3)}; salvage gets {counted(saved, 'record')}",
        count=sum(it.entries or 0 for it in damage) or len(damage),
        cause="a copy or a conversion that did not finish, a full disk, or a failing one",
        caffe=outcomes[subject.db.store.backend if subject else None],
        fix=salvage if saved else "Copy or convert the data again.",
        subject=subject,
        where=str(path),
    )


@rule("store-incompatible", "warning", ON_READ)
def store_incompatible(subject: Subject) -> Verdicts:
    """The file was written by a 32-bit LMDB or by LMDB 1.0, so most Caffe builds cannot open it.

    A compressed LevelDB is not reported, though a Caffe built without snappy aborts on it.
    """
    build = str(subject.summary.store.get("build", CAFFE_BUILD.name))
    if build != CAFFE_BUILD.name:
        narrow = "32-bit" in build
        yield Verdict(
            f"it was written by {'a 32-bit build of LMDB' if narrow else f'LMDB {build}'}",
            cause="LMDB's files differ between word sizes, and between 0.9 and 1.0",
            caffe=f"built {'for 64 bits' if narrow else 'with LMDB 0.9'}, aborts: MDB_INVALID",
            fix=fixes.convert(subject, "rewritten"),
        )


@rule("store-oversized", "note", ON_READ)
def store_oversized(subject: Subject) -> Verdicts:
    """The files are more than twice the size of what they hold.

    This is a preallocated or sparse LMDB, one with many deleted records, or a LevelDB that is
    mostly stale data.
    """
    figures, used = subject.summary.store, _used_bytes(subject)
    apparent = int(figures.get("file_size", 0))
    if used is None or apparent <= 2 * used + _SLACK:
        return
    files = [*subject.path.iterdir()] if subject.path.is_dir() else [subject.path]
    blocks = sum(getattr(file.stat(), "st_blocks", 0) for file in files if file.is_file())
    causes = {
        "lmdb": "the writer reserved its whole map size, or records were deleted",
        "leveldb": "LevelDB keeps overwritten records until it compacts them",
    }
    yield Verdict(
        f"its files measure {show_size(apparent)} and take {show_size(512 * blocks or apparent)} "
        f"of disk, but only {show_size(used)} is used",
        cause=causes[subject.db.store.backend],
        caffe="reads it well; copies and archives of it may take the full size",
        fix=fixes.convert(subject, "compact"),
    )


def _used_bytes(subject: Subject) -> int | None:
    figures, keys = subject.summary.store, subject.summary.keys
    if subject.db.damage or not keys:
        return None
    if "page_size" in figures:
        shared = subject.subdb or subject.db.store.subdbs
        kinds = ["pages_used"] if shared else ["branch_pages", "leaf_pages", "overflow_pages"]
        return sum(int(figures[kind]) for kind in kinds) * int(figures["page_size"])
    if not subject.whole or subject.db.store.entries != subject.count:
        return None
    each = max(len(keys.first), len(keys.last)) + _LEVELDB_OVERHEAD
    return int(subject.survey.tally.value_sizes.sum) + subject.count * each
