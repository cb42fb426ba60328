"""Whether a process has a store open, found without taking its lock."""

import os
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, process

# Closing any descriptor of a file drops every lock that this process has on it. The holder may
# be this very process, so a descriptor of a locked file stays open.
_kept: dict[tuple[int, int], int] = {}


def is_locked(lock_file: Path) -> bool:
    """Whether any process holds a lock on the file. Only Linux can say without disturbing it."""
    if sys.platform != "linux" or not lock_file.is_file():
        return False
    import fcntl

    try:
        status = lock_file.stat()
        identity = status.st_dev, status.st_ino
        descriptor = _kept.pop(identity, None) or os.open(lock_file, os.O_RDONLY)
    except OSError:
        return False
    try:
        answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        locked: bool = _FLOCK.unpack(answer)[0] != fcntl.F_UNLCK
    except OSError:  # a file system without locks
        locked = False
    if locked:
        _kept[identity] = descriptor
    else:
        os.close(descriptor)
    return locked


def is_open_to_write(file: Path) -> bool:
    """Whether a process that we may look at has the file open to write. For Linux only."""
    target = file.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if any(_writes_to(link, target) for link in (process / "fd").iterdir()):
                return True
    return False


def _writes_to(descriptor: Path, file: Path) -> bool:
    """A descriptor's link has the permissions with which its file was opened."""
    try:
        return descriptor.readlink() == file and bool(descriptor.lstat().st_mode & stat.S_IWUSR)
    except OSError:  # closed meanwhile
        return False
