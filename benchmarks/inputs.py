"""The benchmark's inputs, built once, by real Caffe where it has a tool for them."""

import gzip
import os
import shutil
import struct
import subprocess
from functools import wraps
from pathlib import Path

import numpy as np
from PIL import Image

import dbinspect
from benchmarks.timing import CAFFE, ENVIRONMENT

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def built(make):
    """Turn a method that fills a path into one that returns the path, filled only once."""

    @wraps(make)
    def path(self, *arguments):
        done = self.folder / "_".join(map(str, (make.__name__, *arguments)))
        if not done.exists():
            draft = done.with_name(f"{done.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            make(self, draft, *arguments)
            draft.rename(done)
        return done

    return path


def run_caffe(name, *words):
    subprocess.run([CAFFE / name, *map(str, words)], check=True, env=ENVIRONMENT)


def fashion():
    """Fashion-MNIST's 60,000 training images and their labels."""
    names = ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
    images, labels = (gzip.decompress((FASHION / name).read_bytes()) for name in names)
    return np.frombuffer(images, "u1", offset=16).reshape(-1, 28, 28), np.frombuffer(
        labels, "u1", offset=8
    )


def photo(rng, width=500, height=375):
    """Detail at every scale, so that as a JPEG it costs what a photograph does."""
    total = np.zeros((height, width, 3))
    for step, strength in ((100, 60), (25, 30), (6, 16), (2, 11)):
        coarse = rng.integers(0, 256, (height // step + 1, width // step + 1, 3), np.uint8)
        fine = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
        total += (np.asarray(fine) - 127.5) * (strength / 100)
    return Image.fromarray((total + 128).clip(0, 255).astype(np.uint8))


class Inputs:
    def __init__(self, folder: Path):
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True, exist_ok=True)

    @built
    def idx_folder(self, path, count):
        path.mkdir()
        for name, array, header in zip(
            ("images", "labels"),
            fashion(),
            (struct.pack(">4I", 2051, count, 28, 28), struct.pack(">2I", 2049, count)),
            strict=True,
        ):
            with (path / name).open("wb") as file:
                file.write(header)
                for start in range(0, count, len(array)):
                    file.write(array[: count - start])

    def idx(self, count):
        """IDX files of Fashion-MNIST, repeated up to `count` records."""
        return self.idx_folder(count) / "images", self.idx_folder(count) / "labels"

    @built
    def mnist(self, path, count, backend):
        run_caffe("convert_mnist_data", f"--backend={backend}", *self.idx(count), path)

    @built
    def floats(self, path):
        images, labels = fashion()
        with dbinspect.create(path) as out:
            out.add_batch(images / np.float32(255), labels)

    @built
    def cifar(self, path):
        """Random records in CIFAR-10's files."""
        path.mkdir()
        rng = np.random.default_rng(0)
        for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            records = rng.integers(0, 256, (10_000, 3073), np.uint8)
            records[:, 0] %= 10
            records.tofile(path / f"{name}.bin")

    @built
    def jpegs(self, path):
        """2,000 JPEGs of 500x375 and about 62 kB, with their list."""
        path.mkdir()
        rng = np.random.default_rng(0)
        for number in range(2000):
            photo(rng).save(path / f"{number}.jpg", quality=93)
        (path / "list.txt").write_text("".join(f"{n}.jpg {n % 10}\n" for n in range(2000)))

    def jpeg_list(self):
        return f"{self.jpegs()}/", self.jpegs() / "list.txt"

    @built
    def encoded(self, path):
        run_caffe("convert_imageset", "--encoded", *self.jpeg_list(), path)
