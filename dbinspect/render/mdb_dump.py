"""`dump`: the text that `mdb_dump` writes and `mdb_load` reads, for any backend."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import BinaryIO

import numpy as np

from dbinspect import progress
from dbinspect.analysis.coverage import Coverage
from dbinspect.database import Database, DatabaseLike, opened
from dbinspect.formats.ocr import OcrFormat, label_key
from dbinspect.formats.opaque import OpaqueFormat
from dbinspect.spans import Array, Bytes, Ints, Spans, gather, groups
from dbinspect.stores.base import Chunk, Store
from dbinspect.stores.lmdb_header import INTEGER_KEYS, REVERSE_KEYS
from dbinspect.stores.lmdb_store import LmdbStore

_CAFFE_MAP_SIZE = 1 << 40  # for a store that has none; `mdb_load` takes only what it fills
_FLAGS = {REVERSE_KEYS: b"reversekey", INTEGER_KEYS: b"integerkey"}
_CHUNK_BYTES = 2 << 20
_STEP = 1 << 16  # elements looked up at once, so that numpy's copy of the indices stays in cache
_BETWEEN = b"\n "  # a line ends, and the next starts with a space


def dump(database: DatabaseLike, file: BinaryIO, *, printable: bool = False) -> Coverage:
    """Write a store's entries to a binary file, in hex or with `printable` as `mdb_dump -p`."""
    with opened(database) as db:
        if not db.selection:  # entries that are not records belong to the store too
            db = Database(db.store, OpaqueFormat.name, partial=db.partial, workers=db.workers)
        total, count = db.known_count, 0
        size = _CHUNK_BYTES // (max((len(key + value) for key, value in db.sample), default=0) + 32)
        task = partial(_lines, db.store, printable)
        workers = db.workers._replace(executor=None)
        file.write(_header(db.store, printable))
        with progress.track("Dumping", total) as advance:
            for entries, text in workers.map(task, _chunks(db, size + 1), fork=False):
                file.write(b" ")
                file.write(text[:-1].data)
                count += entries
                advance(entries)
        file.write(b"DATA=END\n")
        return Coverage.of(db, db.count() if db.selection else count)


def _header(store: Store, printable: bool) -> bytes:
    name, flags, figures = None, 0, {"map_size": _CAFFE_MAP_SIZE, "page_size": 4096}
    if isinstance(store, LmdbStore):
        name, flags = store.snapshot.name, store.snapshot.tree.flags
        figures = {key: int(store.figures()[key]) for key in figures}
    lines = [
        b"VERSION=3",
        b"format=print" if printable else b"format=bytevalue",
        *([b"database=" + name] if name else []),
        b"type=btree",
        b"mapsize=%d" % figures["map_size"],
        b"maxreaders=126",
        *(word + b"=1" for flag, word in _FLAGS.items() if flags & flag),
        b"db_pagesize=%d" % figures["page_size"],
        b"HEADER=END\n",
    ]
    return b"\n".join(lines)


def _chunks(db: Database, size: int) -> Iterator[Chunk]:
    yield from db.chunks(size)
    for chunk in db.chunks(size) if db.format.name == OcrFormat.name else ():
        keys = map(label_key, chunk.keys)  # a selected sample is two entries
        entries = [(key, value) for key in keys if (value := db.store.get(key)) is not None]
        if entries:
            yield Chunk.of(np.arange(len(entries)), entries)


def _lines(store: Store, printable: bool, chunk: Chunk) -> tuple[int, Bytes]:
    """A line for each key and value, less the first one's space and with a space too many after."""
    joined, gaps = _joined(chunk.keys, chunk.values)
    store.check_unchanged()
    if printable:
        spelled = _looked_up(_escapes(), joined[: gaps[-1] + 1])
        spelled[gaps] = int.from_bytes(_BETWEEN, "little")
        return len(chunk), _without_zeros(spelled.view(np.uint8))
    digits = _looked_up(_hex_pairs(), joined.view("<u2")).view("<u2")[: gaps[-1] + 1]
    digits[gaps] = int.from_bytes(_BETWEEN, "little")
    return len(chunk), digits.view(np.uint8)


def _joined(keys: Spans, values: Spans) -> tuple[Bytes, Ints]:
    """Keys and values in turn with a spare byte after each, and where those are; of even size."""
    sizes = np.column_stack([keys.sizes, values.sizes]).ravel()
    gaps = np.cumsum(sizes + 1) - 1
    joined = np.empty(gaps[-1] // 2 * 2 + 2, np.uint8)
    for column, starts in zip((keys, values), (gaps - sizes).reshape(-1, 2).T, strict=True):
        for size, rows in groups(column.sizes):
            if size:
                places = np.ndarray(len(joined) - size + 1, f"V{size}", joined, strides=(1,))
                held = gather(column.buffer, column.offsets[rows], size)
                places[starts[rows]] = held.view(places.dtype).ravel()
    return joined, gaps


def _looked_up(table: Array, indices: Array) -> Array:
    found = np.empty(len(indices), table.dtype)
    for start in range(0, len(indices), _STEP):
        piece = slice(start, start + _STEP)
        table.take(indices[piece], out=found[piece], mode="wrap")
    return found


def _without_zeros(text: Bytes) -> Bytes:
    pieces = (text[start : start + _STEP] for start in range(0, len(text), _STEP))
    return np.concatenate([piece.take(np.flatnonzero(piece != 0)) for piece in pieces])


@cache
def _hex_pairs() -> Array:
    """Four hex digits for every two bytes."""
    return np.frombuffer(np.arange(1 << 16, dtype="<u2").tobytes().hex().encode(), "<u4")


@cache
def _escapes() -> Array:
    r"""Each byte's spelling, padded with zeros. `mdb_load` 0.9.24 misreads `\\`, but not `\5c`."""
    plain = set(range(0x20, 0x7F)) - set(b"\\")
    spellings = [b"%c" % byte if byte in plain else b"\\%02x" % byte for byte in range(256)]
    return np.array(spellings, "S4").view("<u4")
