"""A LevelDB opened to read, through a scratch folder."""

from __future__ import annotations

import sys
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dbinspect.errors import InputError
from dbinspect.staging import workspace
from dbinspect.stores import leveldb_scratch
from dbinspect.stores.base import Chunk, Damage, DamageLog, Entry, Part, Positions, Store

_MARK_EVERY = 32  # random access keeps every so-manyth key, and steps on from there
_CHUNK_BYTES = 4 << 20


class LevelDbStore(Store):
    backend = "leveldb"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = DamageLog()
        self._folder = path.absolute()
        self._lock = threading.RLock()
        self._plyvel = leveldb_scratch.import_plyvel(path)
        cleanup = ExitStack()
        self._close = weakref.finalize(self, cleanup.close)
        scratch = cleanup.enter_context(workspace(Path(tempfile.gettempdir()), "dbinspect-"))
        leveldb_scratch.mirror(path, scratch)
        try:
            self._db = self._plyvel.DB(str(scratch), paranoid_checks=True, compression=None)
        except self._plyvel.Error as error:
            self.close()
            cause = _reason(error).replace(f"{scratch}/", "")
            raise Damage(cause).error(path) from error
        cleanup.callback(self._db.close)
        self._marks: list[bytes] = []
        self._counted = 0
        self._entries: int | None = None
        self._uncounted: Iterator[Any] | None = self._iterate(b"", include_value=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return LevelDbStore, (self._folder,)

    def _iterate(self, start: bytes, **options: bool) -> Iterator[Any]:
        if self._db.closed:
            raise InputError(self.path, "is closed", "Read inside the `with` block.")
        try:
            yield from self._db.iterator(
                start=start or None, verify_checksums=True, fill_cache=False, **options
            )
        except self._plyvel.Error as error:
            self.damage.note(Damage(_reason(error)))

    @property
    def entries(self) -> int | None:
        return self._entries

    def count(self, limit: int = sys.maxsize) -> int:
        with self._lock:
            while self._uncounted and self._counted < limit:
                keys = list(islice(self._uncounted, _MARK_EVERY))
                self._marks += keys[:1]
                self._counted += len(keys)
                if len(keys) < _MARK_EVERY:
                    self._uncounted, self._entries = None, self._counted
            return min(self._counted, limit)

    def figures(self) -> dict[str, int | str]:
        tables = [file.stat().st_size for file in leveldb_scratch.tables(self._folder)]
        logs = [file.stat().st_size for file in leveldb_scratch.logs(self._folder)]
        return {
            "tables": len(tables),
            "table_bytes": sum(tables),
            "logs": len(logs),
            "log_bytes": sum(logs),
            "file_size": sum(tables) + sum(logs),
        }

    def _from(self, position: int) -> Iterator[Entry]:
        if not position:
            return self.items()
        if self.count(position + 1) <= position:
            return iter(())
        mark, steps = divmod(position, _MARK_EVERY)
        return islice(self.items(self._marks[mark]), steps, None)

    def _picked(self, positions: list[int]) -> Iterator[Entry]:
        rest: Iterator[Entry] = iter(())
        at = -sys.maxsize
        for position in positions:
            if position - at > _MARK_EVERY:
                rest, at = self._from(position), position
            yield from islice(rest, position - at, position - at + 1)
            at = position + 1

    def parts(self, positions: Positions, size: int) -> Iterator[Part]:
        if isinstance(positions, range):
            rest: Iterator[Entry] = islice(self._from(positions.start), len(positions))
        else:
            rest = self._picked(positions.tolist())
        done = 0
        while entries := _some(rest, size):
            wanted = positions[done : done + len(entries)]
            at = np.arange(wanted.start, wanted.stop) if isinstance(wanted, range) else wanted
            yield Chunk.of(at, entries)
            done += len(entries)
        if isinstance(positions, range) and not positions.start and done < len(positions):
            self._entries = done

    def entry(self, position: int) -> Entry | None:
        return next(self._from(position), None)

    def get(self, key: bytes) -> bytes | None:
        found, value = next(self.items(key), (None, None))
        return value if found == key else None

    def rank(self, key: bytes) -> int:
        with self._lock:
            while self._uncounted and not (self._marks and self._marks[-1] >= key):
                self.count(self._counted + 1)
        start = max(bisect_right(self._marks, key) - 1, 0) * _MARK_EVERY
        return start + sum(other < key for other, _ in islice(self._from(start), _MARK_EVERY))

    def items(self, start: bytes = b"") -> Iterator[Entry]:
        return self._iterate(start)

    def close(self) -> None:
        self._close()


def _some(entries: Iterator[Entry], most: int) -> list[Entry]:
    """Up to `most` entries, or fewer where the values are large."""
    taken: list[Entry] = []
    size = 0
    while size < _CHUNK_BYTES and (step := list(islice(entries, min(64, most - len(taken))))):
        taken += step
        size += len(step) * len(step[-1][1])
    return taken


def _reason(error: Exception) -> str:
    message = error.args[0] if error.args else ""
    return message.decode(errors="replace") if isinstance(message, bytes) else str(message)
