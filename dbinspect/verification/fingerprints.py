"""A few numbers for each record, by which the two sides are paired."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from dbinspect.analysis.content_hash import Hashes, pixel_hashes
from dbinspect.conversion.keys import INDEX
from dbinspect.conversion.repairs import Repairs
from dbinspect.conversion.survey import content_hashes
from dbinspect.formats import images, wire
from dbinspect.formats.batch import Batch
from dbinspect.formats.content import Annotations, Shape
from dbinspect.formats.schema import FIXED32
from dbinspect.sources.base import Failures, Source
from dbinspect.sources.merged import Merged, Work
from dbinspect.spans import Array, Ints, Spans, groups

# 0 stands for none. `label` is the class itself where there is nothing more to it.
PRINT = np.dtype(
    [("position", "i8"), ("label", "i8")]
    + [(name, "u8") for name in ("key", "name", "base", "content", "rest")]
)
NOT_A_CLASS = 1 << 62  # set in a label that is a hash


class Side(NamedTuple):
    prints: Array  # of `PRINT`
    failures: Failures  # of records that could not be read
    shapes: Counter[Shape]
    storage: Counter[str]  # raw, JPEG, PNG, ...


def _hashed(strings: Iterable[bytes]) -> Hashes:
    return np.fromiter((xxh3_64_intdigest(it) if it else 0 for it in strings), np.uint64)


def _of_keys(keys: Spans) -> Array:
    prints, listed = np.zeros(len(keys), PRINT), keys.tolist()
    prints["key"] = np.fromiter(map(xxh3_64_intdigest, listed), np.uint64)
    if not b"".join(listed).isdigit():
        names = [_name(key) for key in listed]
        prints["name"] = _hashed(names)
        prints["base"] = _hashed(name.rpartition(b"/")[2] for name in names)
    return prints


def _name(key: bytes) -> bytes:
    """What follows the index, spelled as any list might have spelled it."""
    name = key[index.end() + 1 :] if (index := INDEX.match(key)) else key
    return name.replace(b"\\", b"/").removeprefix(b"./").strip(b"/ ")


def unread(records: Merged, positions: Ints, repairs: Repairs) -> Side:
    """Keys and labels alone, for which no file is opened."""
    prints = np.concatenate([np.zeros(0, PRINT), *map(_of_keys, records.key_columns(positions))])
    prints["position"] = positions
    for at, classes in records.memberships(positions):
        labels = [repairs.labels.get(label, label) for label in classes.tolist()]
        prints["label"][np.searchsorted(positions, at)] = labels
    return Side(prints, {}, Counter(), Counter())


def read(records: Merged, positions: Ints, repairs: Repairs, *, pixels: bool, whole: bool) -> Side:
    """With `pixels`, images are decoded and hashed. With `whole`, boxes and the like count too."""

    def work(source: Source) -> Work[Side]:
        own = repairs.for_source(source)
        return partial(_read, own, pixels, whole), own.most_records(source), True

    side = Side(np.zeros(len(positions), PRINT), {}, Counter(), Counter())
    side.prints["position"], reached = positions, np.zeros(len(positions), bool)
    for at, seen, failures in records.scan(work, positions, "Verifying"):
        rows = np.searchsorted(positions, at)
        seen.prints["position"] = at
        side.prints[rows], reached[rows] = seen.prints, True
        side.failures.update(failures | {int(at[row]): it for row, it in seen.failures.items()})
        side.shapes.update(seen.shapes)
        side.storage.update(seen.storage)
    reached |= np.isin(positions, list(side.failures))
    return side if reached.all() else side._replace(prints=side.prints[reached])


def _read(repairs: Repairs, pixels: bool, whole: bool, batch: Batch) -> Side:
    batch, failures = repairs.apply(batch)
    prints = _of_keys(batch.chunk.keys)
    prints["label"] = batch.classes
    if pixels:
        prints["content"] = content_hashes(batch)
    for row, notes in batch.annotations.items():
        if repairs.format != "bytes":  # whose text is the value itself
            prints["label"][row] = _label(int(batch.classes[row]), notes, whole)
        if whole and notes.traits and repairs.format == "datum":
            prints["rest"][row] = _fork_fields(batch.chunk.values[row])
    shapes = Counter({tuple(it): len(rows) for it, rows in groups(batch.shapes()) if it[0] > 0})
    storage: Counter[str] = Counter()
    for layout, rows, payloads in batch.blocks:
        if layout.encoded:
            heads = payloads.matrix(images.SIGNATURE_BYTES)
            storage.update(images.image_type(head.tobytes()) or "raw" for head in heads)
        else:
            storage["raw"] += len(rows)
    return Side(prints, failures, shapes, storage)


def _label(label: int, notes: Annotations, whole: bool) -> int:
    if isinstance(notes.label, float) and notes.label.is_integer() and abs(notes.label) < 1 << 31:
        label, notes = int(notes.label), notes._replace(label=None)
    more = (notes.label, notes.targets, notes.boxes, notes.text)
    if not whole or more == (None, (), (), None):
        return label
    return xxh3_64_intdigest(ascii((label, more)).encode()) >> 1 | NOT_A_CLASS


def _fork_fields(value: bytes) -> int:
    """A hash of the fields that are neither pixels nor labels."""
    others = (
        value[token.offset : token.end]
        for token in wire.walk(value)
        if token.number >= 7 and (token.number == 7) == (token.wire_type == FIXED32)
    )
    return int(_hashed([b"".join(others)])[0])


def per_record(
    records: Merged, positions: Ints, repairs: Repairs, measure: Callable[[Array], Hashes]
) -> Hashes:
    """`measure` of each record's numbers; 0 where it has none."""

    def work(source: Source) -> Work[Hashes]:
        own = repairs.for_source(source)
        return partial(_measured, own, measure), own.most_records(source), True

    hashes = np.zeros(len(positions), np.uint64)
    for at, found, _ in records.scan(work, positions, "Pairing"):
        hashes[np.searchsorted(positions, at)] = found
    return hashes


def _measured(repairs: Repairs, measure: Callable[[Array], Hashes], batch: Batch) -> Hashes:
    hashes = np.zeros(len(batch), np.uint64)
    for rows, arrays in repairs.apply(batch)[0].pieces():
        hashes[rows] = measure(arrays)
    return hashes


def take_labels_from(targets: Merged, prints: Array) -> None:
    """Make the records of a second store the labels of these prints."""
    present = prints["position"] < targets.count()
    hashes = per_record(targets, prints["position"][present], Repairs(), pixel_hashes)
    prints["label"][present] = hashes >> 1 | NOT_A_CLASS


def unordered(arrays: Array) -> Hashes:
    """A hash that swapped channels and other layouts leave as it is."""
    return pixel_hashes(np.sort(arrays.reshape(len(arrays), 1, 1, -1), kind="stable"))


def part_hash(part: int, parts: int, arrays: Array) -> Hashes:
    """A hash of every `parts`th number. A few changed pixels leave most of these as they are."""
    chosen = arrays.reshape(len(arrays), 1, 1, -1)[..., part::parts]
    telling = (chosen != chosen[..., :1]).any(axis=(1, 2, 3))  # blank parts are all alike
    return np.where(telling, pixel_hashes(chosen), np.uint64(0))
