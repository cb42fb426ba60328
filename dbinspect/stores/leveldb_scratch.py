"""Opening a LevelDB without touching it: the library only ever sees a scratch folder."""

import re
import shutil
from pathlib import Path
from types import ModuleType

from dbinspect.errors import MissingExtraError

_TABLE = re.compile(r"(\d+)\.(?:ldb|sst)")
_LOG = re.compile(r"\d+\.log")


def import_plyvel(path: Path) -> ModuleType:
    try:
        import plyvel
    except ImportError as error:
        fix = "Add it with: pip install plyvel (building it needs Debian's libleveldb-dev)"
        raise MissingExtraError(path, "LevelDB support is not installed", fix) from error
    module: ModuleType = plyvel
    return module


def tables(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _TABLE.fullmatch(file.name))


def logs(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _LOG.fullmatch(file.name))


def mirror(folder: Path, scratch: Path) -> None:
    """Copy the small files that opening rewrites, and link the large ones that it only reads."""
    folder = folder.absolute()
    for file in [folder / "CURRENT", *folder.glob("MANIFEST-*")]:
        if file.exists():
            shutil.copyfile(file, scratch / file.name)
    for file in logs(folder):
        (scratch / file.name).symlink_to(file)
    for file in tables(folder):
        # LevelDB reuses file numbers and would write through a link named N.ldb.
        # It reads N.sst too, but never writes it.
        link = scratch / f"{file.stem}.sst"
        if not link.is_symlink():
            link.symlink_to(file)
