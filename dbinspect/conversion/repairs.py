"""What is done to each record on its way: its type, layout, colours, size, coding and label."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dbinspect.conversion import pixels
from dbinspect.conversion.editing import WITH_LABELS, WITH_PIXELS, Pixels
from dbinspect.conversion.options import Options
from dbinspect.errors import InputError
from dbinspect.formats import FORMATS, images
from dbinspect.formats.batch import Batch, Block
from dbinspect.formats.datum import IS_ENCODED
from dbinspect.formats.datum_writing import encoded_value, raw_values, storable
from dbinspect.sources.base import TASK_BYTES, Source
from dbinspect.sources.files import FileSource
from dbinspect.sources.stored import StoredSource
from dbinspect.spans import Array, Ints, Mask, Spans, gather, groups
from dbinspect.stores.base import Chunk
from dbinspect.text import counted


@dataclass(frozen=True)
class Repairs:
    dtype: str | None = None
    interleaved: bool = False
    swap_channels: bool = False
    channels: int | None = None
    size: pixels.Size | None = None
    length: int | None = None
    encoded: bool | None = None  # None keeps each record's form
    encoding: str | None = None  # None keeps an image's type, and makes a PNG of raw pixels
    labels: Mapping[int, int] = field(default_factory=dict)
    # What `for_source` adds:
    format: str = "datum"
    imported: bool = False  # the records are image files, to be read as `convert_imageset` does
    rgb: bool = False
    silence: int = 0

    @classmethod
    def of(cls, options: Options) -> Repairs:
        channels = 1 if options.gray else 3 if options.color else None
        hwc = options.layout == "hwc"
        return cls(
            options.dtype, hwc, options.swap_channels, channels, options.size, options.length
        )

    def for_source(self, source: Source) -> Repairs:
        stored, imported = isinstance(source, StoredSource), source.kind == "images"
        repairs = replace(
            self,
            interleaved=self.interleaved and stored,  # arrays have been turned on reading
            encoded=bool(self.encoded)
            if imported
            else self.encoded or (self.encoded if stored else None),
            format=source.format.name,
            imported=imported,
            rgb=source.rgb,
            silence=source.silence,
        )
        holds = f"holds {source.format.name} records, which have no"
        if self.dtype and not stored:
            raise InputError(source.path, "is not a database, and only those take --dtype")
        if (repairs.touch_pixels or self.dtype) and repairs.format not in WITH_PIXELS:
            raise InputError(source.path, f"{holds} pixels to change", "Copy them as they are.")
        if self.labels and repairs.format not in WITH_LABELS:
            raise InputError(source.path, f"{holds} labels to change", "Leave out --relabel.")
        return repairs

    @property
    def touch_pixels(self) -> bool:
        changes = (
            self.interleaved or self.swap_channels or self.channels or self.size or self.length
        )
        return bool(changes) or self.encoded is not None

    def most_records(self, source: Source) -> int:
        """In one task, so that decoding or enlarging records does not enlarge the memory needed."""
        sizes = [self.size or (1, self.length or 1)]
        if isinstance(source, FileSource) and self.imported and not (self.size or self.encoded):
            sizes += [shape[1:] for _, shape in source.some_images]
        return max(1, TASK_BYTES // max(3 * height * width for height, width in sizes))

    def apply(self, batch: Batch) -> tuple[Batch, dict[int, str]]:
        """The records mended, and by row the cause for those that cannot be, which stay."""
        failures: dict[int, str] = {}
        steps: list[tuple[object, Callable[[_Draft], None]]] = [
            (self.dtype, self._retype),
            (self.touch_pixels, self._redraw),
            (self.labels, self._relabel),
        ]
        for step in (step for wanted, step in steps if wanted):
            draft = _Draft(batch, self.format)
            step(draft)
            batch, failures = draft.result(), draft.failures | failures
        return batch, failures

    def _retype(self, draft: _Draft) -> None:
        dtype, batch = np.dtype(self.dtype), draft.batch
        held = {row: (it.layout, it.payload) for row, it in batch.faulty.items()}
        if dtype.itemsize == 1:  # then records of the wrong type look sound
            for layout, rows, payloads in batch.blocks:
                held |= {row: (layout, it) for row, it in zip(rows.tolist(), payloads, strict=True)}
        for row, (layout, payload) in held.items():
            if not (layout and layout.shape and layout.dtype == "uint8"):
                continue
            with draft.attempt([row]):
                if min(layout.shape) < 1 or len(payload) != layout.elements * dtype.itemsize:
                    size = counted(len(payload), "byte")
                    raise ValueError(f"its {size} are not {layout.elements:,} values of {dtype}")
                draft.put(row, storable(np.frombuffer(payload, dtype).reshape(layout.shape)))

    def _redraw(self, draft: _Draft) -> None:
        draft.failures |= {row: it.message for row, it in draft.batch.problems.items()}
        for block in draft.batch.blocks:
            if block.layout.encoded:
                self._redraw_files(draft, block)
                continue
            for rows, arrays in _pieces(block):
                with draft.attempt(rows.tolist()):
                    changed = self.redrawn(arrays)
                    if self.encoded:
                        for row, array in zip(rows.tolist(), changed, strict=True):
                            draft.put(row, pixels.encode(array, self.encoding or "PNG"))
                    elif changed is not arrays:
                        draft.put_arrays(rows, changed)

    def redrawn(self, arrays: Array) -> Array:
        """N×C×H×W numbers with the changes made."""
        if self.interleaved:
            arrays = pixels.planar(arrays)
        # Grey is mixed from BGR, which swapped channels are taken to be.
        swap = self.swap_channels or (self.rgb and self.channels == 1)
        if swap and arrays.shape[1] in (3, 4):
            arrays = arrays[:, [2, 1, 0, 3][: arrays.shape[1]]]
        elif self.swap_channels and arrays.shape[1] > 1:
            raise ValueError(f"has {arrays.shape[1]} channels, so none are red and blue")
        arrays = pixels.with_channels(arrays, self.channels)
        if self.size:
            arrays = pixels.resized(arrays, self.size)
        if self.length and arrays.shape[2:] != (1, self.length):
            arrays = pixels.fitted(arrays, self.length, self.silence)
        return arrays

    def _redraw_files(self, draft: _Draft, block: Block) -> None:
        decoded: dict[tuple[object, ...], dict[int, Array]] = {}
        for row, file in zip(block.rows.tolist(), block.payloads, strict=True):
            with draft.attempt([row]):
                if self.encoded is False:
                    array = self.decoded(file)
                    decoded.setdefault((array.shape, array.dtype), {})[row] = array
                elif not self._keeps(file):
                    kind = self.encoding or images.image_type(file)
                    kind = kind if kind in pixels.ENCODINGS.values() else "PNG"
                    draft.put(row, pixels.encode(self.decoded(file), kind))
                elif self.imported:
                    pixels.check_whole(file)
        for alike in decoded.values():
            with draft.attempt(list(alike)):
                draft.put_arrays(
                    np.array(list(alike)), np.array(list(alike.values())), decoded=True
                )

    def _keeps(self, file: bytes) -> bool:
        """Whether an image file is already as it should be."""
        if (
            self.swap_channels
            or self.length
            or self.encoding not in (None, images.image_type(file))
        ):
            return False
        if self.imported and self.size:  # Caffe makes these colour too, whatever their size
            return False
        if not (self.channels or self.size):
            return True
        shape = images.read_shape(file)
        return self.channels in (None, shape[0]) and self.size in (None, shape[1:])

    def decoded(self, file: bytes) -> Array:
        """An image file's C×H×W pixels with the changes made."""
        channels = self.channels or (3 if self.imported else None)
        if channels is None:
            array = images.decode(file)
        elif self.swap_channels:
            array = pixels.read(file, 3, None, upright=self.imported)
        else:
            array = pixels.read(file, channels, self.size, upright=self.imported)
        redrawn: Array = (replace(self, interleaved=False) if self.interleaved else self).redrawn(
            array[None]
        )[0]
        return redrawn

    def _relabel(self, draft: _Draft) -> None:
        batch = draft.batch
        changes = {old: new for old, new in self.labels.items() if old != new}
        rows, classes = batch.memberships()
        pending = np.zeros(len(batch), bool)
        pending[rows[np.isin(classes, list(changes))]] = True
        for block in batch.blocks:
            quick = (pending & draft.stock)[block.rows] & (not block.layout.encoded)
            chosen = Block(block.layout, block.rows[quick], block.payloads.take(quick))
            for rows, arrays in _pieces(chosen):
                labels = np.array([changes[old] for old in batch.classes[rows].tolist()])
                draft.put_arrays(rows, arrays, labels=labels)
                pending[rows] = False
        for row in np.flatnonzero(pending).tolist():
            draft.values[row] = WITH_LABELS[self.format](draft.values[row], changes)


def _pieces(block: Block) -> Iterator[tuple[Ints, Array]]:
    only = Batch(Chunk.of(block.rows[:0], []))
    only.blocks = [block]
    return only.pieces() if len(block.rows) else iter(())


class _Draft:
    """A batch's values as they are being changed."""

    def __init__(self, batch: Batch, format: str) -> None:
        self.batch = batch
        self.format = format
        self.failures: dict[int, str] = {}

    @cached_property
    def values(self) -> list[bytes]:
        return self.batch.chunk.values.tolist()

    @cached_property
    def stock(self) -> Mask:
        """The rows that are plain Datums, and so can be written anew in bulk with no loss."""
        if self.format != "datum":
            return np.zeros(len(self.batch), bool)
        return FORMATS["datum"].parse_bulk(Batch(self.batch.chunk))

    @contextmanager
    def attempt(self, rows: list[int]) -> Iterator[None]:
        try:
            yield
        except (ValueError, images.ImageError) as error:
            self.failures |= dict.fromkeys(rows, getattr(error, "cause", str(error)))

    def put(self, row: int, new: Pixels) -> None:
        if self.stock[row] and isinstance(new, bytes):
            label = int(self.batch.classes[row]) if self.batch.labelled[row] else None
            self.values[row] = encoded_value(new, label)
        else:
            self.values[row] = WITH_PIXELS[self.format](self.values[row], new)

    def put_arrays(
        self, rows: Ints, arrays: Array, *, labels: Ints | None = None, decoded: bool = False
    ) -> None:
        labels = self.batch.classes[rows] if labels is None else labels
        flagged = np.full(len(rows), True) if decoded else self._say_unencoded(rows)
        kinds = np.column_stack([self.stock[rows], self.batch.labelled[rows], flagged])
        for (stock, labelled, flag), among in groups(kinds):
            some = arrays if len(among) == len(rows) else arrays[among]
            if not stock:
                for row, array in zip(rows[among].tolist(), some, strict=True):
                    self.put(row, array)
                continue
            new = raw_values(
                storable(some), labels[among] if labelled else None, say_unencoded=flag
            )
            for row, value in zip(rows[among].tolist(), new.tolist(), strict=True):
                self.values[row] = value

    def _say_unencoded(self, rows: Ints) -> Mask:
        values = self.batch.chunk.values.take(rows)
        ends = gather(values.buffer, values.offsets + values.sizes - 2, 2)
        flagged: Mask = (ends == (IS_ENCODED, 0)).all(axis=1)
        return flagged

    def result(self) -> Batch:
        if "values" not in vars(self):
            return self.batch
        chunk = self.batch.chunk
        return FORMATS[self.format].batch(Chunk(chunk.positions, chunk.keys, Spans.of(self.values)))
