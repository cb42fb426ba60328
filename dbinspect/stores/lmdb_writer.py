"""An LMDB opened to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

from dbinspect.errors import InputError, WriteError
from dbinspect.spans import Spans
from dbinspect.stores.base import StoreWriter
from dbinspect.text import show_key

_MAX_KEY = 511  # in the builds that Caffe links


class LmdbWriter(StoreWriter):
    def __init__(self, path: Path, shown: Path, *, new: bool) -> None:
        super().__init__(path, shown, new=new)
        with self._translated():
            if new:  # data version 1, which Caffe reads; synced once, when it is published
                self._env = lmdb.open(bytes(path), lib_version=0, sync=False, mode=0o777)
            else:
                self._env = lmdb.open(bytes(path), subdir=path.is_dir(), create=False)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except lmdb.Error as error:
            fix = "Choose a writable place with room for it."
            raise WriteError(self.shown, f"cannot be written: {error}", fix) from error

    def _put(self, keys: Spans, values: Spans, *, append: bool) -> None:
        if (unfit := (keys.sizes == 0) | (keys.sizes > _MAX_KEY)).any():
            key = keys[int(unfit.argmax())]
            cause = f"the key '{show_key(key[:60])}' has {len(key)} bytes; LMDB takes 1 to 511"
            raise InputError(self.shown, cause, "Shorten the names, or use --backend leveldb.")
        with self._translated():
            while True:
                try:
                    with self._env.begin(write=True) as transaction:
                        entries = zip(keys.tolist(), values.views(), strict=True)
                        transaction.cursor().putmulti(entries, append=append)
                    return
                except lmdb.MapFullError:
                    grown = 2 * self._env.info()["map_size"] + 2 * int(values.sizes.sum())
                    self._env.set_mapsize(1 << grown.bit_length() - 1)

    def _holds(self, key: bytes) -> bool:
        with self._env.begin() as transaction:
            return 0 < len(key) <= _MAX_KEY and transaction.get(key) is not None

    def finish(self) -> None:
        self.close()

    def close(self) -> None:
        self._env.close()
