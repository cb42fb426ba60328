"""What a format finds in one value."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dbinspect.spans import Array, Bytes

Shape = tuple[int, int, int]  # channels, height, width
Label = int | float | tuple[int, ...] | tuple[float, ...]


class Layout(NamedTuple):
    """How a record's numbers lie in its payload."""

    shape: Shape | None  # None for an image file, whose own header has the say
    dtype: str = "uint8"
    encoded: bool = False  # the payload is an image file
    interleaved: bool = False  # height, width, channel; not Caffe's channel, height, width
    tagged: bool = False  # a tag byte stands before each element, as in unpacked `float_data`

    @property
    def elements(self) -> int:
        assert self.shape
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def size(self) -> int:
        """The bytes in a payload."""
        return self.elements * (np.dtype(self.dtype).itemsize + self.tagged)

    def arrays(self, payloads: Bytes) -> Array:
        """The rows of a matrix of payloads as an N×C×H×W array."""
        assert self.shape
        count, (channels, height, width) = len(payloads), self.shape
        if self.tagged:
            strides = (payloads.shape[1], payloads.shape[1] // self.elements)
            flat = np.ndarray((count, self.elements), self.dtype, payloads, 1, strides).copy()
        else:
            flat = payloads.view(self.dtype)
        if self.interleaved:
            return flat.reshape(count, height, width, channels).transpose(0, 3, 1, 2).copy()
        return flat.reshape(count, channels, height, width)


ENCODED = Layout(None, encoded=True)


class Box(NamedTuple):
    """An SSD box, in shares of the image's width and height."""

    label: int
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    difficult: bool = False


class Annotations(NamedTuple):
    """What a record holds beside its array and one class label."""

    label: Label | None = None  # a float label or several labels, in place of the class
    targets: tuple[float, ...] = ()  # `float_data` beside pixels in `data`
    boxes: tuple[Box, ...] = ()
    text: str | None = None  # an OCR transcript, or a value that is text
    traits: tuple[str, ...] = ()  # what sets it apart: a fork's fields, or "pickle"


PLAIN = Annotations()


class Problem(NamedTuple):
    """Why a record gives no array: the name of `check`'s rule for it, and the particulars."""

    rule: str  # record-unparsable, record-format, data-size or image-undecodable
    message: str


class Content(NamedTuple):
    layout: Layout | None = None  # None where the value holds no array
    payload: bytes = b""
    label: int | None = None
    annotations: Annotations = PLAIN
    problem: Problem | None = None
