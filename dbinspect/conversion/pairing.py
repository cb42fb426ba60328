"""A store of labels or masks that must stay in step with the records."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dbinspect.conversion.keys import INDEX
from dbinspect.conversion.options import Options
from dbinspect.errors import InputError
from dbinspect.sources import open_sources
from dbinspect.sources.base import Reading
from dbinspect.sources.merged import Merged
from dbinspect.spans import Ints
from dbinspect.text import counted


def labels_store(store: Path) -> Path:
    """Where the store that is paired with `store` goes."""
    return store.with_name(f"{store.name}_labels")


class Pairing(NamedTuple):
    partners: Merged
    # Where the two are out of step: the records that have a partner, and its position.
    matched: tuple[Ints, Ints] | None = None

    def positions(self, of: Ints) -> Ints:
        return self.matched[1][np.searchsorted(self.matched[0], of)] if self.matched else of


def pair(records: Merged, options: Options, reading: Reading) -> Pairing | None:
    """By position, as Caffe pairs them; with `skip_bad`, by index where the counts differ."""
    if options.paired is None:
        return records.targets and Pairing(records.targets)
    if records.targets:
        raise InputError(records.path, "has labels for a second store already", "Drop --paired.")
    partners = Merged(open_sources([options.paired], reading))
    if partners.count() == records.count() and not records.rejects:
        return Pairing(partners)
    if not options.skip_bad:
        cause = f"has {counted(partners.count(), 'record')}, but {records.path} {records.count():,}"
        fix = "Add --skip-bad to keep only the keys that both have."
        raise InputError(partners.path, cause, fix)
    own, others = _indices(records), _indices(partners)
    pairs = np.array(
        [(at, others[index]) for index, at in own.items() if index in others], np.int64
    )
    if not len(pairs) or (np.diff(pairs[:, 1]) < 0).any():
        cause = f"has keys that do not line up with those of {records.path}"
        raise InputError(partners.path, cause, "Convert both again from their sources.")
    return Pairing(partners, (pairs[:, 0], pairs[:, 1]))


def _indices(records: Merged) -> dict[int | bytes, int]:
    """The position of each index prefix, or of each key that has none."""
    found: dict[int | bytes, int] = {}
    for position, key in enumerate(key for keys in records.key_columns() for key in keys.tolist()):
        index = INDEX.match(key)
        if found.setdefault(int(index[0]) if index else key, position) != position:
            cause = "repeats an index, so that its records cannot be paired by key"
            raise InputError(records.where(position), cause)
    return found
