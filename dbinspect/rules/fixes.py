"""Fixes as commands to paste, with real paths and a destination that does not exist yet."""

import os
import shlex
from itertools import chain, count
from pathlib import Path

from dbinspect.rules.subject import Subject
from dbinspect.text import StrPath, command


def fresh(store: Path, ending: str) -> str:
    """An unused name beside a store, or in the current folder if that one is read-only."""
    named = store if store.name not in ("", "..") else store.resolve()
    folder = named.parent if os.access(named.parent, os.W_OK) else Path()
    stem, dot, suffix = ending.partition(".")
    names = (f"{named.name}_{stem}{number}{dot}{suffix}" for number in chain([""], count(2)))
    return argument(next(folder / name for name in names if not os.path.lexists(folder / name)))


def argument(path: StrPath) -> str:
    """A path that no command takes for an option."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def reading(subject: Subject) -> list[str]:
    """The options that open a store as it was opened."""
    words = ["--subdb", subject.subdb] if subject.subdb else []
    return words + ["--record-format", subject.format] * (not subject.db.format_detected)


def convert(subject: Subject, ending: str, *options: str | int) -> str:
    """Make a mended copy, with the same backend."""
    backend = ["--backend", "leveldb"] * (subject.db.store.backend == "leveldb")
    places = argument(subject.path), fresh(subject.path, ending)
    return command("convert", *places, *options, *backend, *reading(subject))


def rearrange(subject: Subject, ending: str, *options: str) -> str:
    """As `convert`, for options that drop or reorder records: paired stores must follow."""
    paired = (word for other in subject.partners for word in ("--paired", argument(other.path)))
    return convert(subject, ending, *options, *paired)


def drop(subject: Subject, rule: str, *context: str) -> str:
    """Make a copy without the records that break a rule."""
    keys, options = fresh(subject.path, f"{rule}.txt"), (*subject.context, *context)
    listing = command("check", argument(subject.path), *options, *reading(subject))
    copy = rearrange(subject, "clean", "--exclude-keys", keys)
    return f"{listing} --offenders {rule} > {shlex.quote(keys)} && {copy}"
