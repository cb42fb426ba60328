"""A seeded campaign of damaged stores through `stat`, `dump`, `check`, `salvage` and the API.

    python -m tests.damage.campaign COUNT [SEED]

The cases run in a child, so that one that ends in a signal or hangs is counted, and the rest go on.
"""

import io
import json
import multiprocessing
import random
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import dbinspect
from dbinspect.cli.main import main as run_command
from tests.damage.harm import commit_leveldb, commit_lmdb, harm, in_commits, records
from tests.support import fingerprint, read_store

PATIENCE = 60  # seconds, for one case


class Original(NamedTuple):
    path: Path
    entries: dict[bytes, bytes]
    written: set[tuple[bytes, bytes]]  # also what was overwritten or deleted


def originals(folder):
    """Stores of each structure: deep and flat, large values, tables and logs, edited or not."""
    small, large = records(400), records(12, side=80)
    named = records(500, side=4, key=b"%08d_" + b"x" * 300)
    edits = [{**records(40, seed=1), **dict.fromkeys(list(small)[200:230])}, records(9, seed=2)]
    lmdb, leveldb, tables = commit_lmdb, commit_leveldb, {"reopen": True}
    recipes = {
        "lmdb": (lmdb, in_commits(small, 100), {}),
        "lmdb-one-leaf": (lmdb, [records(9)], {}),
        "lmdb-deep": (lmdb, in_commits(named, 200), {}),
        "lmdb-large-values": (lmdb, in_commits(large, 4), {}),
        "lmdb-edited": (lmdb, [small, *edits], {}),
        "lmdb-1.0": (lmdb, in_commits(small | large, 150), {"lib_version": 1}),
        "leveldb-log": (leveldb, in_commits(records(100, side=28), 60), {}),
        "leveldb-single-puts": (leveldb, in_commits(small, 1), {}),
        "leveldb-tables": (leveldb, in_commits(small, 150), tables),
        "leveldb-snappy": (leveldb, in_commits(named, 200), {**tables, "compression": "snappy"}),
        "leveldb-edited": (leveldb, [small, *edits], tables),
        "leveldb-table-and-log": (_table_and_log, [small, *edits], {}),
    }
    for name, (make, commits, options) in recipes.items():
        path = make(folder / name, *commits, **options)
        written = {entry for commit in commits for entry in commit.items()}
        yield Original(path, read_store(shutil.copytree(path, folder / f"{name}.read")), written)


def _table_and_log(path, first, *rest):
    return commit_leveldb(commit_leveldb(path, first), *rest)


def command(*words):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = run_command([str(word) for word in words])
    out.flush()
    return code, out.buffer.getvalue(), err.getvalue()


def dumped(text):
    rows = [bytes.fromhex(line.decode()) for line in text.splitlines() if line.startswith(b" ")]
    return dict(zip(rows[::2], rows[1::2], strict=True))


def through_the_api(store):
    """The entries, or None after one of our own errors."""
    try:
        with dbinspect.open(store) as db:
            entries = {record.key: record.value for record in db}
            assert len(db) == len(entries)
            assert not entries or db[-1].value == db[max(entries)].value
            return entries
    except dbinspect.Error:
        return None


def trial(original, folder, chance):
    """What became of one damaged copy: an outcome, and each promise that was broken."""
    store, new = shutil.copytree(original.path, folder / "store"), folder / "new"
    kind, name = harm(store, chance)
    before = fingerprint(store)
    results = {
        "stat": command("stat", store, "--json"),
        "stat's screen": command("stat", store),
        "dump": command("dump", store),
        "check": command("check", store),
        "salvage": command("salvage", store, new),
    }
    read = through_the_api(store)
    broken = [f"traceback in {it}: {err}" for it, (_, _, err) in results.items() if "a bug" in err]
    broken += ["changed source"] * (fingerprint(store) != before)
    passed = [it for it, (code, _, _) in results.items() if code == 0] + ["API"] * (
        read is not None
    )
    seen, salvaged = dumped(results["dump"][1]), read_store(new) if new.exists() else {}
    outcome = "reported" if not passed else "harmless" if seen == original.entries else "unnoticed"
    if outcome == "unnoticed" and not (outcome := _undetectable(original, store, kind, name, seen)):
        outcome = "unnoticed"
        broken.append(f"exit 0 with records missing: {', '.join(passed)}")
    if results["stat"][0] == 0 and json.loads(results["stat"][1])["entries"] != len(seen):
        broken.append("stat and dump disagree")
    # Without checksums, LMDB cannot tell a changed byte within a key or a value.
    exact = (
        name != "data.mdb"
        or kind == "cut"
        or (
            kind != "flip" and "large" not in str(original.path) and "1.0" not in str(original.path)
        )
    )
    if exact and not original.written >= {*salvaged.items(), *seen.items()}:
        broken.append("a record that was never written")
    if len(salvaged) < len(seen):
        broken.append("salvage got less than dump")
    return outcome, [f"{it} ({original.path.name}, {kind} {name})" for it in broken]


def _undetectable(original, store, kind, name, seen):
    """The name of a kind of damage that leaves a store that is sound in itself, if this is one."""
    if name == "data.mdb":
        return len(seen) == len(original.entries) and "bytes changed within an LMDB record"
    if kind == "cut" and name.endswith(".log") and _between_batches(original, store, name):
        return "log cut exactly between records"
    return None


def _between_batches(original, store, name):
    log, at, ends = (original.path / name).read_bytes(), 0, {0}
    while at < len(log):
        last_fragment = log[at + 6] in (1, 4)
        at += 7 + int.from_bytes(log[at + 4 : at + 6], "little")
        padding = range(at, at + 1 + (-at % 32768 if -at % 32768 < 7 else 0))
        ends.update(padding if last_fragment else ())
        at = padding[-1]
    return (store / name).stat().st_size in ends


def _work(stores, cases, seed, folder, report):
    warnings.simplefilter("error")
    for case in cases:
        chance = random.Random(f"{seed}:{case}")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            report.send(trial(stores[case % len(stores)], Path(scratch), chance))


def campaign(count, seed=0):
    """How many cases had each outcome, and the promises that were broken."""
    outcomes, broken, context = Counter(), [], multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        stores = list(originals(Path(folder)))
        while (case := outcomes.total()) < count:
            reports, report = context.Pipe(duplex=False)
            child = context.Process(
                target=_work, args=(stores, range(case, count), seed, folder, report)
            )
            child.start()
            report.close()
            for outcome, faults in _supervised(child, reports, count - case):
                broken += [f"case {outcomes.total()}: {fault}" for fault in faults]
                outcomes[outcome] += 1
    return outcomes, broken


def _supervised(child, reports, count):
    try:
        for _ in range(count):
            if not reports.poll(PATIENCE):
                yield "hung", ["hang"]
                return
            yield reports.recv()
    except EOFError:
        child.join()
        yield "died", [f"ended with {child.exitcode}"]
    finally:
        child.kill()
        child.join()


if __name__ == "__main__":
    outcomes, broken = campaign(*map(int, sys.argv[1:]))
    print(*broken, *(f"{n:7,} {outcome}" for outcome, n in outcomes.most_common()), sep="\n")
    print(f"{len(broken):7,} broken promises")
    sys.exit(bool(broken))
