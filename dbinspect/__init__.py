"""Inspect, check, convert and rescue Caffe's LMDB and LevelDB databases."""

import importlib

__version__ = "0.1.0"

# Where each public name lives. They load on first use, so that starting stays instant.
_HOMES = {
    "analysis.findings": "Finding",
    "analysis.mean": "Mean mean",
    "analysis.summary": "Summary stat",
    "conversion.convert": "convert",
    "conversion.result": "Conversion",
    "database": "Database open",
    "errors": "DamagedStoreError Error InputError MissingExtraError NotAStoreError RecordError "
    "StoreChangedError WriteError",
    "explaining.explain": "Explanation decode explain",
    "exporting.export": "Export export",
    "formats.batch": "Batch",
    "formats.record": "Record",
    "names": "read_names",
    "recovery.salvage": "Salvage salvage",
    "render.gallery": "Gallery show",
    "render.mdb_dump": "dump",
    "rules.check": "Checkup check",
    "verification.verify": "Verification verify",
    "web.report": "report",
    "web.server": "serve",
    "writer": "Writer create",
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
