"""`convert`: build a database from sources."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from dbinspect.conversion.copying import Copy
from dbinspect.conversion.keys import OcrKeys, Renumbering, SameKeys
from dbinspect.conversion.options import Options
from dbinspect.conversion.pairing import labels_store, pair
from dbinspect.conversion.plan import Plan, Share
from dbinspect.conversion.reorder import reordered
from dbinspect.conversion.repairs import Repairs
from dbinspect.database import Database, DatabaseLike
from dbinspect.errors import InputError, WriteError
from dbinspect.sources import cifar, open_sources
from dbinspect.sources.base import Reading, Reject, Source, refusal
from dbinspect.sources.files import FileSource
from dbinspect.sources.merged import Merged
from dbinspect.sources.stored import NAMES_FILE, StoredSource
from dbinspect.spans import Spans
from dbinspect.staging import staged
from dbinspect.stores import BACKENDS, create_store
from dbinspect.stores.base import EVERYTHING, Chunk, StoreWriter, as_array
from dbinspect.stores.detect import find_store
from dbinspect.text import key_bytes


@dataclass(frozen=True)
class NewStore:
    path: Path
    records: int
    labels: dict[int, int]  # how many records each class has
    first_key: bytes | None
    last_key: bytes | None

    def to_json(self) -> dict[str, Any]:
        labels = [{"label": label, "count": count} for label, count in self.labels.items()]
        return {**vars(self), "labels": labels}


@dataclass
class Conversion:
    """What `convert` wrote, or with `dry_run` would write."""

    backend: str
    dry_run: bool
    selection: str
    sources: list[tuple[str, Path]] = field(default_factory=list)  # the kind and path of each
    stores: list[NewStore] = field(default_factory=list)
    skipped: list[Reject] = field(default_factory=list)  # by `skip_bad`
    dropped: dict[str, int] = field(default_factory=dict)  # other records left out, by reason
    relabelled: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # guesses, and what overrides each
    records: int = 0  # in all the stores but those of labels

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "selection": self.selection or None,
            "sources": [{"kind": kind, "path": path} for kind, path in self.sources],
            "stores": [store.to_json() for store in self.stores],
            "skipped": [reject._asdict() for reject in self.skipped],
            "relabelled": [{"old": old, "new": new} for old, new in self.relabelled.items()],
            "names": [{"label": label, "name": name} for label, name in self.names.items()],
        }


def convert(*paths: DatabaseLike, **options: Any) -> Conversion:
    """Build the database that the last path names from the sources before it. All or nothing.

    The kind of each source is detected. The options are the command's, with underscores:
    `convert("photos", "new_lmdb", resize_height=256, resize_width=256, split=0.1)`.
    """
    settings = Options(**options)
    if len(paths) < 2 or isinstance(paths[-1], Database):
        raise InputError(None, "convert needs a source, and then a path for the new database")
    if settings.backend not in BACKENDS:
        raise InputError(None, f"no backend is called {settings.backend}", "Use lmdb or leveldb.")
    sources, destination = paths[:-1], Path(paths[-1])
    result = Conversion(settings.backend, settings.dry_run, str(settings.selection))
    jobs = _jobs(sources, destination, settings.backend)
    if not settings.dry_run:
        _check_destinations(list(jobs), sources)
    home = next(parent for parent in destination.absolute().parents if parent.exists())
    with _Outputs(destination, settings) as outputs:
        for path, given in jobs.items():
            with Reading(settings, None if settings.dry_run else home) as reading:
                _Job(given, settings, reading, outputs, result).run(path)
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _jobs(
    sources: Sequence[DatabaseLike], destination: Path, backend: str
) -> dict[Path, Sequence[DatabaseLike]]:
    """The sources of each destination. A CIFAR folder gives two, named as Caffe names them."""
    only = sources[0]
    if len(sources) == 1 and not isinstance(only, Database) and (sets := cifar.sets_in(Path(only))):
        return {destination / f"{name}_{backend}": files for name, files in sets.items()}
    return {destination: sources}


def _check_destinations(paths: list[Path], sources: Sequence[DatabaseLike]) -> None:
    """Before any long work."""
    stores = [it.path if isinstance(it, Database) else Path(it) for it in sources]
    for path in paths:
        if os.path.lexists(path):
            raise WriteError(path, "already exists", "Choose another name, or remove it first.")
        for store in stores:
            if store.resolve() in path.resolve().parents and find_store(store):
                raise WriteError(
                    path, f"lies inside the store {store}", "Choose a place beside it."
                )


class _Outputs(ExitStack):
    """The new stores. None appears before all are complete."""

    def __init__(self, destination: Path, options: Options) -> None:
        super().__init__()
        self._destination, self._options = destination, options
        self._draft: Path | None = None

    def create(self, path: Path) -> StoreWriter | None:
        if self._options.dry_run:
            return None
        place = path
        if self._destination in path.parents and not self._destination.exists():
            self._draft = self._draft or self.enter_context(staged(self._destination))
            self._draft.mkdir(exist_ok=True)
            place = self._draft / path.relative_to(self._destination)
        writer = self.enter_context(create_store(place, self._options.backend))
        writer.shown = path
        return writer


class _Job:
    """The conversion of one list of sources."""

    def __init__(
        self,
        sources: Sequence[DatabaseLike],
        options: Options,
        reading: Reading,
        outputs: _Outputs,
        result: Conversion,
    ) -> None:
        self.options, self.reading, self.outputs, self.result = options, reading, outputs, result
        self.records = records = Merged(open_sources(sources, reading))
        for source in records.sources:
            _check_readable(source)
        self.pairing = pair(records, options, reading)
        matched = self.pairing and self.pairing.matched
        self.plan = Plan(records, options, matched[0] if matched else None)
        self.failures = dict(self.plan.failures)
        labels = self.plan.repairs.labels
        self.names = _renamed(records.names or dict(reading.names), dict(labels))

    def run(self, destination: Path) -> None:
        paths = [destination / share.name for share in self.plan.shares]
        # All are opened first, so that a name that is taken costs no wait.
        wanted = paths + [labels_store(path) for path in paths if self.pairing]
        writers = {path: self.outputs.create(path) for path in wanted}
        for share, path in zip(self.plan.shares, paths, strict=True):
            copy = Copy(self.records, self.plan.repairs, self.options.check_size)
            self._fill(path, writers[path], copy, share)
            self.failures |= copy.failures
            self.result.records += copy.count
            if self.pairing and not self._refused(copy):
                partners = Copy(self.pairing.partners, Repairs())
                path = labels_store(path)
                self._fill(path, writers[path], partners, self._partners(share, copy))
                if partners.failures:
                    raise refusal(_rejects(partners.records, partners.failures), "Mend them.")
        self._report()

    def _partners(self, share: Share, copy: Copy) -> Share:
        assert self.pairing
        positions = self.records.listed(share.positions)
        kept = ~np.isin(positions, list(copy.failures))
        ranks = None if share.ranks is None else share.ranks[kept].argsort().argsort()
        return Share(share.name, self.pairing.positions(positions[kept]), ranks)

    def _refused(self, copy: Copy) -> bool:
        return not self.options.skip_bad and bool(
            self.records.rejects or self.failures or copy.failures
        )

    def _fill(self, path: Path, writer: StoreWriter | None, copy: Copy, share: Share) -> None:
        every = copy.chunks(share.positions)
        chunks: Iterator[Chunk] = takewhile(lambda _: not self._refused(copy), every)
        if share.ranks is not None and writer:
            chunks = reordered(
                chunks, as_array(share.positions), share.ranks, self.reading.scratch()
            )
        naming = self._naming(copy.records, share)
        ends: list[bytes] = []
        for chunk in chunks:
            if self._refused(copy):
                break
            keys = naming.keys(chunk)
            ends = [ends[0] if ends else keys[0], keys[-1]]
            if writer:
                writer.write(keys, chunk.values)
        for _ in every:  # after the first bad input, only to name all the others
            pass
        whole = self.plan.whole and not (self.pairing and self.pairing.matched)
        for entries in naming.other_entries(whole=whole):
            if writer:
                writer.write(*map(Spans.of, zip(*entries, strict=True)))
        if writer and self.names and copy.records is self.records:
            (writer.path / NAMES_FILE).write_bytes(key_bytes(_names_text(self.names)))
        first, last = ends if ends and writer else (None, None)
        labels = dict(sorted(copy.labels.items()))
        self.result.stores.append(NewStore(path, copy.count, labels, first, last))
        self.result.notes += naming.notes

    def _naming(self, records: Merged, share: Share) -> SameKeys:
        plan, options = self.plan, self.options
        # Caffe leaves a gap in the keys for a line that it skips; a paired store could not follow.
        whole = plan.whole and not (self.pairing and options.skip_bad and options.paired)
        if records.format.name == "ocr" and not whole:
            return OcrKeys(records, renumber=not options.keep_keys)
        if whole or options.keep_keys:
            return SameKeys(records)
        positions = share.positions
        total = records.count(positions.stop) if isinstance(positions, range) else len(positions)
        return Renumbering(records, total, ordering=plan.reordered, any_index=options.renumber)

    def _report(self) -> None:
        result, plan, records = self.result, self.plan, self.records
        rejects = sorted(records.rejects + _rejects(records, self.failures), key=_in_file_order)
        if rejects and not self.options.skip_bad:
            raise refusal(rejects, "Nothing was written. Mend them, or leave them out: --skip-bad")
        copied_empty = plan.whole and isinstance(records.sources[0], StoredSource)
        for store in result.stores:
            if not store.records and not copied_empty:
                if rejects and not result.records:
                    raise refusal(rejects, "Nothing is left to convert.")
                fix = "Caffe crashes on an empty store. Widen the selection or the split."
                raise InputError(store.path, "would hold no records", fix)
        result.sources += [(source.kind, source.path) for source in records.sources]
        result.skipped += rejects
        result.relabelled |= {old: new for old, new in plan.repairs.labels.items() if old != new}
        result.names |= self.names
        for reason, count in plan.dropped.items():
            result.dropped[reason] = result.dropped.get(reason, 0) + count
        result.notes += [note for source in records.sources for note in source.notes] + plan.notes
        if plan.shuffled:
            other = (
                "--seed changes it" if self.options.shuffle else "--shuffle=false keeps the order"
            )
            result.notes.append(f"shuffled with seed {self.options.seed} ({other})")
        if self.pairing and (plan.repairs.size or plan.repairs.labels):
            result.notes.append("the paired store's records are copied as they are")


def _check_readable(source: Source) -> None:
    if isinstance(source, StoredSource):
        source.db = source.db.take(EVERYTHING)  # a view: the caller's own stays as it is
        source.db.partial = False
        if source.db.damage:
            raise source.db.damage[0].error(source.path)
    if isinstance(source, FileSource):
        source.check_root()


def _rejects(records: Merged, failures: dict[int, str]) -> list[Reject]:
    return [Reject(records.where(at), cause) for at, cause in sorted(failures.items())]


def _in_file_order(reject: Reject) -> tuple[str, int]:
    file, _, rest = reject.where.partition(": line ")
    number = rest.partition(":")[0]
    return (file, int(number)) if number.isdecimal() else ("", 0)


def _renamed(names: dict[int, str], labels: dict[int, int]) -> dict[int, str]:
    """The names under the new labels, but for those that only spell their own number."""
    merged: dict[int, list[str]] = {}
    for old, name in names.items():
        merged.setdefault(labels.get(old, old), []).append(name)
    telling = any(name != str(label) for label, name in names.items())
    return {label: "+".join(merged[label]) for label in sorted(merged)} if telling else {}


def _names_text(names: dict[int, str]) -> str:
    if list(names) == list(range(len(names))):
        return "".join(f"{name}\n" for name in names.values())
    return "".join(f"{label} {name}\n" for label, name in names.items())
