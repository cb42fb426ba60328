"""Accounting for every input and every record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dbinspect.analysis.content_hash import Hashes, pixel_hashes
from dbinspect.conversion.copying import Copy
from dbinspect.conversion.repairs import Repairs
from dbinspect.conversion.survey import survey
from dbinspect.formats.batch import Batch
from dbinspect.formats.content import Shape
from dbinspect.formats.record import Record
from dbinspect.scan import Workers
from dbinspect.sources.base import Failures, LabelledSource, Source
from dbinspect.sources.files import FileSource
from dbinspect.sources.merged import Merged, Work
from dbinspect.sources.stored import StoredSource
from dbinspect.spans import Array, Ints
from dbinspect.stores.base import Chunk, Positions
from dbinspect.verification import fingerprints, lockstep
from dbinspect.verification.comparing import Verdict, adapted, compare
from dbinspect.verification.fingerprints import Side
from dbinspect.verification.matching import Matching

_SAMPLED = 32
_PAIRS_AT_ONCE = 256
_ENOUGH_TO_EXPLAIN = 1000

Pair = tuple[int, Repairs, str, Record, Record]


class Audit:
    """Compares on creation. Positions are those of `inputs` and of `records`."""

    def __init__(
        self,
        inputs: Merged,
        wanted: Positions,
        repairs: Repairs,
        records: Merged,
        targets: Merged | None,
        *,
        labels_only: bool,
        workers: Workers,
    ) -> None:
        self.inputs, self.records, self.repairs = inputs, records, repairs
        self._workers, self._labels_only = workers, labels_only
        self._files = all(isinstance(source, FileSource) for source in inputs.sources)
        self._whole = all(isinstance(source, StoredSource) for source in inputs.sources)
        self.changes: Counter[str] = Counter()  # that were worked out from the database
        self.tolerated = 0
        self.verdicts: dict[int, Verdict] = {}  # by record, where it differs from its input
        self.unreadable: Failures = {}  # inputs

        ours, theirs = self._after_identical(wanted, skip=targets is not None)
        self.matching = self._matched(ours, theirs, targets)
        self.given, self.found = self.matching.pairs()
        missing, extra = self.matching.unpaired()
        self.missing: Ints = self.matching.inputs["position"][missing]
        self.extra: Ints = self.matching.records["position"][extra]
        if not labels_only:
            self._compare()

    def _after_identical(self, wanted: Positions, *, skip: bool) -> tuple[Ints, Ints]:
        """The inputs and records that are left after those that are the same byte for byte."""
        done = np.zeros(self.inputs.count(), bool), np.zeros(self.records.count(), bool)
        companions = self.records.format.name == "ocr"  # whose values are not all of a sample
        if not (skip or self._files or companions):
            chunks = Copy(self.inputs, self.repairs).chunks(wanted, "Verifying")
            for ours, theirs in lockstep.identical(chunks, self._record_chunks()):
                done[0][ours] = done[1][theirs] = True
            chunks.close()
        self.identical = int(done[1].sum())
        listed = self.inputs.listed(wanted)
        return listed[~done[0][listed]], np.flatnonzero(~done[1])

    def _record_chunks(self) -> Iterator[Chunk]:
        for source, start in zip(self.records.sources, self.records.starts, strict=True):
            assert isinstance(source, StoredSource)
            yield from (replace(it, positions=it.positions + start) for it in source.chunks())

    def _matched(self, ours: Ints, theirs: Ints, targets: Merged | None) -> Matching:
        read = partial(fingerprints.read, whole=self._whole)
        if self._files:  # names spare decoding everything twice
            self._held = read(self.records, theirs, Repairs(), pixels=False)
            given = fingerprints.unread(self.inputs, ours, self.repairs)
            matching = Matching(given.prints, self._held.prints, 0)
            column = next(filter(matching.shared, ("name", "base")), None)
            if column or self._labels_only:
                matching.by_name(column) if column else matching.on("position")
                return matching
        self._held = read(self.records, theirs, Repairs(), pixels=True)
        repairs = self._worked_out(ours)
        given = read(self.inputs, ours, repairs, pixels=True)
        self.unreadable = given.failures
        if targets and self.inputs.targets:
            _add_targets(given, self.inputs.targets)
            _add_targets(self._held, targets)
        matching = Matching(given.prints, self._held.prints, self.identical)
        if not self._held.shapes and matching.shared("key"):  # opaque values go by their keys
            matching.on("key")
        matching.by_content(partial(self._measured, repairs))
        return matching

    def _measured(
        self, repairs: Repairs, measure: Callable[[Array], Hashes], ours: Ints, theirs: Ints
    ) -> tuple[Hashes, Hashes]:
        first = fingerprints.per_record(self.inputs, ours, repairs, measure)
        return first, fingerprints.per_record(self.records, theirs, Repairs(), measure)

    @property
    def _usual_shape(self) -> Shape | None:
        """The shape that inputs may have been brought to: that of most records."""
        shapes, sizes = self._held.shapes, Counter[tuple[int, ...]]()
        for shape, count in shapes.items():
            sizes[shape[1:]] += count
        usual = max(shapes, key=lambda shape: (sizes[shape[1:]], shapes[shape]), default=None)
        return usual if usual and 2 * sizes[usual[1:]] > shapes.total() + self.identical else None

    def _worked_out(self, ours: Ints) -> Repairs:
        """The repairs under which the inputs would hash as the records do."""
        repairs, usual, storage = self.repairs, self._usual_shape, self._held.storage
        if not (len(ours) and storage) or self.inputs.format.name in ("bytes", "blob"):
            return repairs
        encoded = "raw" not in storage and self._files
        first = replace(repairs, encoded=True) if encoded else repairs
        shapes = fingerprints.read(
            self.inputs, ours[:_SAMPLED], first, pixels=False, whole=False
        ).shapes
        if usual and set(shapes) - {usual}:
            pads = self.inputs.sources[0].kind in ("sounds", "texts")
            changed = adapted(replace(repairs, imported=self._files), usual, pads=pads)
            resized = any(shape[1:] != usual[1:] for shape in shapes)
            repairs = changed if resized else replace(changed, size=repairs.size)
            self.changes[f"brought to {'x'.join(map(str, usual))}"] += (
                repairs != self.repairs and not self._files
            )
        if set(storage) == {"JPEG"}:
            return replace(repairs, encoded=True, encoding="JPEG")
        return replace(repairs, encoded=True) if encoded else repairs

    def _compare(self) -> None:
        """Look closely at each pair whose hashes are not known to be equal."""
        hashed = self.given["content"] != 0
        unsure = ~hashed | (self.given["content"] != self.found["content"])
        ours, theirs = self.given["position"][unsure], self.found["position"][unsure]
        task, compared = partial(_verdicts, self._usual_shape), 0
        for verdicts in self._workers.map(task, self._pairs(ours, theirs), fork=False):
            compared += len(verdicts)
            for position, verdict in verdicts:
                self.changes.update(verdict.changes)
                self.tolerated += verdict.tolerated
                if verdict.rule:
                    self.verdicts[position] = verdict
            hopeless = len(self.verdicts) >= compared >= _ENOUGH_TO_EXPLAIN
            if hopeless and hashed.all() and not self._lossy:  # then the hashes have settled it
                unexplained = Verdict(next(iter(self.verdicts.values())).rule)
                self.verdicts = dict.fromkeys(theirs.tolist(), unexplained) | self.verdicts
                return

    @property
    def _lossy(self) -> bool:
        stored = (it.db for it in self.inputs.sources if isinstance(it, StoredSource))
        encoded = any(len(db) and db[0].encoded for db in stored)
        return self._files or encoded or "JPEG" in self._held.storage

    def _pairs(self, ours: Ints, theirs: Ints) -> Iterator[list[Pair]]:
        def work(source: Source) -> Work[list[Record]]:
            retyping = Repairs(dtype=self.repairs.dtype).for_source(source)
            return partial(_records, replace(retyping, encoded=None)), _PAIRS_AT_ONCE, False

        for at, given, failures in self.inputs.scan(work, ours, "Comparing"):
            for position, cause in failures.items():
                verdict = Verdict("pixels", f"its input cannot be read: {cause}")
                self.verdicts[int(theirs[np.searchsorted(ours, position)])] = verdict
            if len(at):
                source, _ = self.inputs.locate(int(at[0]))
                repairs, partners = (
                    self.repairs.for_source(source),
                    theirs[np.searchsorted(ours, at)],
                )
                yield [
                    (partner, repairs, source.kind, record, self.record(partner))
                    for partner, record in zip(partners.tolist(), given, strict=True)
                ]

    def record(self, position: int) -> Record:
        source, within = self.records.locate(position)
        assert isinstance(source, StoredSource)
        return source.db[within]

    def unreadable_among(self, positions: Ints) -> Failures:
        """Which of these inputs could not have been converted, and why."""
        if self._files and not self._labels_only:
            return survey(self.inputs, positions, self.repairs, strict=True)[1]
        return {at: self.unreadable[at] for at in set(positions.tolist()) & self.unreadable.keys()}

    @property
    def labelled(self) -> bool:
        """Whether the inputs say anything about labels."""
        sources = self.inputs.sources
        return not all(
            isinstance(it, LabelledSource) and it.labels is None and not it.targets
            for it in sources
        )


def _records(repairs: Repairs, batch: Batch) -> list[Record]:
    return list(repairs.apply(batch)[0])


def _verdicts(usual: Shape | None, pairs: list[Pair]) -> list[tuple[int, Verdict]]:
    return [(position, compare(repairs, usual, *rest)) for position, repairs, *rest in pairs]


def _add_targets(side: Side, targets: Merged) -> None:
    """Make the labels in a second store the labels of these prints."""
    positions = side.prints["position"]
    present = positions < targets.count()
    hashes = fingerprints.per_record(targets, positions[present], Repairs(), pixel_hashes)
    side.prints["label"][present] = hashes >> 1 | 1 << 62
