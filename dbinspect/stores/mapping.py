"""Files as arrays of bytes."""

import mmap
from pathlib import Path

import numpy as np

from dbinspect.spans import Bytes


def mapped(file: Path) -> Bytes:
    """A file's bytes. They stay readable if a writer deletes it."""
    with file.open("rb") as opened:
        size = opened.seek(0, 2)
        data = mmap.mmap(opened.fileno(), size, access=mmap.ACCESS_READ) if size else b""
    return np.frombuffer(data, np.uint8)
