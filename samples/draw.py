"""Draw the sample digits and convert them: `python samples/draw.py [FOLDER]`."""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import dbinspect

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# Mostly warm inks, so that swapped channels are plain to see.
INKS = [(235, 64, 52), (250, 150, 30), (250, 215, 60), (255, 120, 150), (130, 220, 90)]
SCALE = 4  # drawn large and then reduced, for smooth edges


def glyph(digit, side, rng):
    """A digit, a little turned and shifted, as a grey image."""
    large = side * SCALE
    font = ImageFont.load_default(round(large * rng.uniform(0.78, 0.95)))
    image = Image.new("L", (large, large))
    centre = tuple(large / 2 + rng.uniform(-0.06, 0.06, 2) * large)
    weight = int(rng.integers(1, 4))
    ImageDraw.Draw(image).text(centre, str(digit), 255, font, "mm", stroke_width=weight)
    return image.rotate(rng.uniform(-14, 14), Image.Resampling.BICUBIC).reduce(SCALE)


def colour_glyph(digit, rng):
    paper = Image.new("RGB", (32, 32), tuple(rng.integers((10, 15, 40), (40, 55, 100)).tolist()))
    ink = Image.new("RGB", paper.size, INKS[rng.integers(len(INKS))])
    return Image.composite(ink, paper, glyph(digit, 32, rng))


def grey_stores(folder, rng):
    labels = rng.permutation(np.arange(200) % 10)
    images = np.stack([glyph(label, 28, rng) for label in labels])
    for backend in ("lmdb", "leveldb"):
        with dbinspect.create(folder / f"digits_{backend}", backend=backend) as out:
            out.add_batch(images, labels)


def photos(folder, rng):
    lines = []
    for number, label in enumerate(rng.permutation(np.arange(60) % 10)):
        name = f"{WORDS[label]}/{number:02}.png"
        (folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        colour_glyph(label, rng).save(folder / "photos" / name, optimize=True)
        lines.append(f"{name} {label}\n")
    (folder / "photos/list.txt").write_text("".join(lines))
    dbinspect.convert(folder / "photos", folder / "photos/list.txt", folder / "colour_lmdb")


def sensors(folder, rng):
    """Sixteen readings a row: a slow wave, a fast wave or a ramp."""
    time = np.linspace(0, 1, 16)
    lines = [",".join([*(f"t{step}" for step in range(16)), "label"])]
    for label in rng.permutation(np.arange(90) % 3):
        signal = (np.sin(2 * np.pi * time), np.sin(6 * np.pi * time), 2 * time - 1)[label]
        readings = signal * rng.uniform(0.7, 1.3) + rng.normal(0, 0.1, 16)
        lines.append(",".join([*(f"{reading:.3f}" for reading in readings), str(label)]))
    (folder / "sensors.csv").write_text("\n".join(lines) + "\n")


def main(folder):
    for name in ("digits_lmdb", "digits_leveldb", "colour_lmdb", "photos"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for seed, draw in enumerate((grey_stores, sensors, photos)):
        draw(folder, np.random.default_rng(seed))
    for name in ("lock.mdb", "LOCK", "LOG"):  # these differ from run to run, and hold no data
        for file in folder.glob(f"*/{name}"):
            file.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
