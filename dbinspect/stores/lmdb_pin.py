"""Keeping a live writer from reusing the pages of the snapshot that is being read.

That takes a reader's slot in lock.mdb, which is the one write that reading ever makes. A small
process holds it, because the library allows one handle to a process, and none across a fork.
"""

from __future__ import annotations

import os
import subprocess
import sys
import weakref
from pathlib import Path

# It ends, and frees the slot, when its input closes or its parent is gone.
_HOLDER = """
import lmdb, os, select, sys
parent = os.getppid()
with lmdb.open(sys.argv[1], subdir=os.path.isdir(sys.argv[1]), readonly=True, create=False) as env:
    with env.begin():
        print("held", flush=True)
        while os.getppid() == parent and not select.select([0], [], [], 1)[0]:
            pass
"""


class Pin:
    """While it `holds`, no snapshot from the moment it was made on is overwritten."""

    def __init__(self, path: Path) -> None:
        self._holder = subprocess.Popen(
            [sys.executable, "-P", "-c", _HOLDER, path],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must not end it before it has freed the slot
        )
        self.release = weakref.finalize(self, _end, self._holder, os.getpid())
        self.holds = bool(self._holder.stdout and self._holder.stdout.readline())


def _end(holder: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        holder.communicate(b"\n")  # closing is not enough: forked workers have the pipe too
