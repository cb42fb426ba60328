"""The annotated dump of a database, batch by batch, as text or as JSON Lines."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dbinspect.analysis.lookup import looked_up
from dbinspect.analysis.offences import Offence
from dbinspect.database import Database
from dbinspect.explaining.annotated import Annotator
from dbinspect.explaining.explain import explain_record
from dbinspect.explaining.stencils import stencilled
from dbinspect.formats.base import Format
from dbinspect.formats.batch import Batch
from dbinspect.formats.datum import DatumFormat
from dbinspect.render.jsonout import dumps

_PAGES_A_TASK = {"text": 4, "json": 16}  # a float takes 5 bytes in a record, and 120 in JSON


class Page(NamedTuple):
    """One batch's part of the dump."""

    text: str
    records: int
    broken: Offence  # values that are not well formed


def pages(db: Database, annotator: Annotator | None) -> Iterator[Page]:
    """Every record explained, in order: by `annotator`, or without one as JSON Lines."""
    if annotator and (batch := looked_up(db)):  # JSON always has the position
        return iter([_page(db.format, annotator, batch)])
    size = db.task_size // _PAGES_A_TASK["text" if annotator else "json"] + 1
    return db.scan(partial(_page, db.format, annotator), "Explaining", size=size)


def _page(format: Format, annotator: Annotator | None, batch: Batch) -> Page:
    texts, broken = np.full(len(batch), None), {}
    for rows, rendered in stencilled(batch, annotator) if format.name == DatumFormat.name else ():
        texts[rows] = rendered
    for row, record in enumerate(() if texts.all() else batch):
        if texts[row] is None:
            found = explain_record(record, format)
            texts[row] = annotator.render(found) if annotator else dumps(found.to_json()) + "\n"
            if part := found.broken:
                broken[row] = part.note
    first = next(iter(broken.values()), "")
    return Page("".join(texts), len(batch), Offence.of(batch, list(broken), first))
