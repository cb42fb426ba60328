"""Saying which records a result lacks."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from dbinspect.cli import output
from dbinspect.errors import Error
from dbinspect.text import StrPath, command, counted, show_key

if TYPE_CHECKING:
    from dbinspect.analysis.offences import Offence


def shortfall(path: StrPath, records: Offence, fate: str) -> int:
    """Name the records that met `fate`, if any did, and return the exit code."""
    if not records.count:
        return 0
    keys = ", ".join(map(show_key, records.keys))
    if records.count > len(records.keys):
        keys += f" and {records.count - len(records.keys):,} more"
    cause = f"{counted(records.count, 'record')} {fate}: {keys}"
    first = f"  {show_key(records.keys[0])}: {records.message}"
    sys.stdout.flush()
    output.complain(Error(path, f"{cause}\n{first}", f"See why with: {command('check', path)}"))
    return 1
