"""Every command on stores of many kinds, at one size and at ten times that.

`python -m benchmarks.wide [WORD...]` prints the time and the peak memory at both sizes, so that a
path which nobody tuned, or which grows faster than its input, stands out.
"""

import argparse
import io
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.inputs import fashion, photo
from benchmarks.timing import ours, python
from tests.support import datum, encoded_datum, field, image_file, ssd_value, write_store

RNG = np.random.default_rng(0)
IMAGES = fashion()[0][:, None]


def grey(at):
    """Distinct for the first 15 million positions."""
    return IMAGES[at % len(IMAGES)] ^ np.uint8(at // len(IMAGES))


def jpeg(at):
    file = io.BytesIO()
    photo(RNG, 160, 120).save(file, "JPEG")
    return file.getvalue()


def numbered(value):
    return lambda count: {b"%08d" % at: value(at) for at in range(count)}


def named(count):
    return {
        b"%s/%x.png" % (b"cd"[at % 2 :], at * 2654435761 % 2**32): datum(grey(at), at % 2)
        for at in range(count)
    }


def ocr(count):
    entries = {b"image-%09d" % (at + 1): image_file(grey(at)[0]) for at in range(count)}
    entries |= {b"label-%09d" % (at + 1): b"word %d" % at for at in range(count)}
    return entries | {b"num-samples": b"%d" % count}


def caffe2(at):
    image = field(1, 28) + field(1, 28) + field(1, 1) + field(2, 3) + field(5, grey(at).tobytes())
    return field(1, image) + field(1, field(2, 2) + field(4, bytes([at % 10])))


def large(at):
    return datum(RNG.integers(0, 256, (3, 256, 256), np.uint8), at % 10)


PLAIN = numbered(lambda at: datum(grey(at), at % 10))
BOXES = [(1, 0.1, 0.1, 0.6, 0.7), (2, 0.3, 0.2, 0.9, 0.8)]

# The smaller number of records, what makes them, and the options of the store.
KINDS = {
    "1000 labels": (30_000, numbered(lambda at: datum(grey(at), at * 7 % 1000)), {}),
    "mixed shapes": (
        30_000,
        numbered(lambda at: datum(grey(at)[:, at % 9 :, at % 13 :], at % 10)),
        {},
    ),
    "float_data": (3_000, numbered(lambda at: datum(grey(at) / 255, at % 10)), {}),
    "256x256": (300, numbered(large), {}),
    "tiny": (100_000, numbered(lambda at: datum(RNG.random((1, 1, 4)), at % 3)), {}),
    "named keys": (30_000, named, {}),
    "float label": (10_000, numbered(lambda at: datum(grey(at)) + field(5, at / 7)), {}),
    "png": (3_000, numbered(lambda at: encoded_datum(image_file(grey(at)[0]), at % 10)), {}),
    "ssd": (300, numbered(lambda at: ssd_value(encoded_datum(jpeg(at), -1), BOXES)), {}),
    "caffe2": (10_000, numbered(caffe2), {}),
    "image": (300, numbered(jpeg), {}),
    "ocr": (3_000, ocr, {}),
    "bytes": (10_000, numbered(lambda at: b"line %d" % at), {}),
    "leveldb": (30_000, PLAIN, {"backend": "leveldb"}),
    "leveldb snappy": (30_000, PLAIN, {"backend": "leveldb", "compression": "snappy"}),
    "leveldb all log": (30_000, PLAIN, {"backend": "leveldb", "write_buffer_size": 1 << 30}),
}

API = "import sys, random, dbinspect; db = dbinspect.open(sys.argv[1]); n = len(db); "
JOBS = {
    "stat": lambda db: ours("stat", db),
    "list": lambda db: ours("list", db),
    "dump": lambda db: ours("dump", db),
    "decode": lambda db: ours("dump", "--decode", db),
    "show": lambda db: ours("show", db, "--sample", 20),
    "check": lambda db: ours("check", db),
    "copy": lambda db: ours("convert", db, "out"),
    "shuffle": lambda db: ours("convert", db, "out", "--shuffle"),
    "verify": lambda db: ours("verify", db, db),
    "salvage": lambda db: ours("salvage", db, "out"),
    "report": lambda db: ours("report", db, "out.html"),
    "iterate": lambda db: python("-c", API + "[record.label for record in db]", db),
    "db[i]": lambda db: python("-c", API + "[db[random.randrange(n)].label for _ in range(n)]", db),
}


def store(folder, kind, scale):
    count, entries, options = KINDS[kind]
    path = folder / f"{kind.replace(' ', '_')}_{count * scale}"
    if not path.exists():
        write_store(path, entries(count * scale), **options)
    return path


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=__doc__)
    parser.add_argument("words", nargs="*", help="only these kinds of store, or these jobs")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "wide-inputs"))
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    work = args.folder.absolute() / "work"
    print("| Store | Job | s | s at 10x | MB | MB at 10x |\n|---|---|--:|--:|--:|--:|")
    for kind in [kind for kind in KINDS if kind in args.words] or KINDS:
        stores = [store(args.folder.absolute(), kind, scale) for scale in (1, 10)]
        for job in [job for job in JOBS if job in args.words] or JOBS:
            commands = [JOBS[job](path) for path in stores]
            memory = [f"{command.observe(work) / 1e6:.0f}" for command in commands]
            seconds = [f"{command.seconds(work):.2f}" for command in commands]
            print(f"| {' | '.join([kind, job, *seconds, *memory])} |", flush=True)
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
