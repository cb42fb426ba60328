"""What a net reads."""

from __future__ import annotations

import os
from difflib import SequenceMatcher
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from dbinspect.errors import Error
from dbinspect.nets.net import Layer, Model, Reference
from dbinspect.rules.base import ON_STUDY, Verdict, Verdicts, rule
from dbinspect.stores.detect import stores_in

if TYPE_CHECKING:
    from dbinspect.nets.feed import Feed
    from dbinspect.rules.study import Study
    from dbinspect.rules.subject import Subject

# The data layers that read something else than a database, and where they name it.
_FILE_READERS = {
    "ImageData": "image_data_param",
    "HDF5Data": "hdf5_data_param",
    "WindowData": "window_data_param",
}


@rule("net-source", "error", ON_STUDY)
def net_source(study: Study) -> Verdicts:
    """A net cannot open what it names.

    A source, a mean file or a solver's net is missing; `backend` is not the store's (left out, it
    is LevelDB); or a layer such as `ImageData` has a `data_param`. For a dead path, the finding
    names a likely match beside the net. A net that reads no database is a note.
    """
    if not (model := study.model):
        return
    yield from (_dead(place, Error(None, "")) for place in model.missing)
    yield from (_dead(place, error) for place, error in study.dead)
    for feed, subject in study.feeds.items():
        if subject:
            yield from _unopenable(feed, subject)
    layers = [layer for net in model.nets for layer in net.layers if layer.type in _FILE_READERS]
    faults = [fault for layer in layers if (fault := _file_reader(layer, model))]
    yield from faults
    if model.nets and not (study.feeds or faults or study.unopened):
        yield Verdict(
            "the net has no Data layer, so it was not held to any database",
            fix="Give the net that is used for training.",
            severity="note",
            where=str(model.path),
        )


def _dead(place: Reference, error: Error) -> Verdict:
    if not place.written:
        message, fix = f"the layer has no {place.field}", "Name the database in its data_param."
        return Verdict(message, fix, caffe="aborts", where=str(place.line))
    cause, fix = "", error.fix
    exists, match = os.path.lexists(place.path), _likely_match(place)
    if not exists:
        cause = "paths count from the folder that Caffe runs in (--root), not from the net's"
        fix = "Mend the path, or give --root."
    if match:
        fix = f'Probably {place.field}: "{match}"'
    return Verdict(
        f'{place.field} "{place.written}" {error.cause if exists else "does not exist"}',
        cause=cause,
        caffe="aborts as it starts",
        fix=fix,
        where=str(place.line),
    )


def _likely_match(place: Reference) -> str | None:
    """What the path means from a folder above the net, or else the likest thing beside the net."""
    folder, written = place.line.file.absolute().parent, PureWindowsPath(place.written)
    parts = [part for part in written.parts if part != written.anchor]
    tails = (Path(*parts[start:]) for start in range(len(parts)))
    found = [base / tail for tail in tails for base in (folder, *folder.parents[:3])]
    found = [it for it in found if os.path.exists(it)]  # noqa: PTH110 (Path.exists can raise)
    if not found:
        patterns = {"source": None, "mean_file": "*.binaryproto"}
        pattern = patterns.get(place.field, "*.prototxt")
        near = sorted(folder.glob(pattern)) if pattern else stores_in(folder, 2)
        near = [it for it in near if it != place.line.file.absolute()]
        found = sorted(near, key=lambda it: -SequenceMatcher(None, it.name, written.name).ratio())
    found = [it for it in found if os.path.realpath(it) != os.path.realpath(place.path)]
    if not found:
        return None
    root = place.root.absolute()
    return str(found[0].relative_to(root) if found[0].is_relative_to(root) else found[0])


def _unopenable(feed: Feed, subject: Subject) -> Verdicts:
    backend, source = subject.db.store.backend, feed.source
    if feed.backend != backend and "backend" not in feed.data.forked:
        given = (
            f"is {feed.backend.upper()}" if "backend" in feed.data else "is left out, so LEVELDB"
        )
        found = "an LMDB" if backend == "lmdb" else "a LevelDB"
        yield Verdict(
            f"backend {given}, but {subject.path} is {found}",
            caffe="aborts: Failed to open leveldb"
            if backend == "lmdb"
            else "aborts: mdb_status == 0",
            fix=f"Set backend: {backend.upper()} in data_param.",
            where=str(feed.data.line_of("backend")),
        )
    elif not (named := subject.path if subject.stands_in else source.path).is_dir():
        yield Verdict(
            f"{named} is a file, and Caffe opens a store by its folder",
            caffe="aborts: Not a directory",
            fix="Name the folder that holds data.mdb; put a lone file in one, under that name.",
            where=str(source.line),
        )


def _file_reader(layer: Layer, model: Model) -> Verdict | None:
    name = _FILE_READERS[layer.type]
    if name not in layer.node and "data_param" in layer.node:
        return Verdict(
            f"a layer of type {layer.type} has a data_param, which it does not read",
            cause="the layer was changed between a list of files and a database, but only in part",
            caffe="aborts, having found no files",
            fix='Set type: "Data" to read a database.',
            where=str(layer.node.line_of("type")),
        )
    place = Reference.of(layer.node.child(name), "source", model.root)
    if os.path.isfile(place.path):  # noqa: PTH113
        return None
    return _dead(place, Error(None, "is a folder", 'For a database, set type: "Data".'))
