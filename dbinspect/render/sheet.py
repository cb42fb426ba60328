"""The contact sheet: tiles in a captioned grid, as one picture."""

from __future__ import annotations

import textwrap
from math import ceil, sqrt

from PIL import Image, ImageDraw

from dbinspect.render.pictures import font
from dbinspect.render.tiles import Tile, Tiles, class_title
from dbinspect.text import printable, show_key

SHEETFUL = 100

_PAPER, _INK, _PALE, _RED, _CARD = "#ffffff", "#1c1e24", "#6a6f7c", "#c62828", "#f0f1f4"
_MARGIN, _GAP, _LINE, _TITLE = 20, 12, 15, 34
_LEAST_CELL, _LEAST_WIDTH = 96, 640
_TEXT_SIZE, _TITLE_SIZE, _LETTER = 12, 16, 7


def sheet_size(records: int) -> tuple[int, int]:
    """What each picture is fitted in: the fewer there are, the larger."""
    side = 512 if records <= 2 else 256 if records <= 24 else 128
    return side, side


def contact_sheet(tiles: Tiles, size: tuple[int, int]) -> Image.Image:
    """Draw tiles that hold pictures of `size`. Each class of `per_label` starts a row."""
    extents = [_extent(tile, size) for tile in tiles]
    cell = max([_LEAST_CELL, *(width for width, _ in extents)])
    height = max((height for _, height in extents), default=0)
    step_x, step_y = cell + _GAP, height + 2 * _LINE + 4 + _GAP
    longest = max(map(len, tiles.rows.values()), default=1)
    square = ceil(sqrt(len(extents) * step_y / step_x))
    columns = min(longest, max(square, 4 if None in tiles.rows else 20))
    width = max(2 * _MARGIN + columns * step_x - _GAP, _LEAST_WIDTH)
    notes = [it for note in tiles.notes for it in textwrap.wrap(printable(note), width // _LETTER)]
    lines = sum(ceil(len(row) / columns) for row in tiles.rows.values())
    titles = sum(label is not None for label in tiles.rows)
    body = lines * step_y + titles * (_LINE + 4) + len(notes) * _LINE
    sheet = _Sheet(width, 2 * _MARGIN + _TITLE + body)
    sheet.write(_MARGIN, _MARGIN, str(tiles.path), width - 2 * _MARGIN, size=_TITLE_SIZE)
    y = _MARGIN + _TITLE
    for label, row in tiles.rows.items():
        if label is not None:
            sheet.write(_MARGIN, y, class_title(label, tiles.names), width - 2 * _MARGIN)
            y += _LINE + 4
        for at, tile in enumerate(row):
            x, top = _MARGIN + at % columns * step_x, y + at // columns * step_y
            sheet.place(tile, size, (x, top, x + cell, top + height))
            sheet.write(x, top + height + 3, show_key(tile.key), cell, _PALE)
            sheet.write(x, top + height + 3 + _LINE, tile.caption(tiles.names), cell)
        y += ceil(len(row) / columns) * step_y
    for at, note in enumerate(notes):
        sheet.write(_MARGIN, y + at * _LINE, note, width, _PALE)
    return sheet.image


def _extent(tile: Tile, size: tuple[int, int]) -> tuple[int, int]:
    if not tile.drawn:
        return min(size[0], 192), 5 * _LINE
    drawn = tile.drawn[size]
    return sum(image.width + 2 for image in drawn) - 2, drawn[0].height


class _Sheet:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), _PAPER)
        self._draw = ImageDraw.Draw(self.image)

    def write(
        self, x: int, y: int, text: str, room: int, ink: str = _INK, size: int = _TEXT_SIZE
    ) -> None:
        """One line, with its middle left out if it is wider than `room`."""
        face, whole = font(size), printable(text)
        kept = min(len(whole), room // 3)
        while True:
            text = whole if kept == len(whole) else f"{whole[: kept // 2]}…{whole[-(kept // 2) :]}"
            if (length := face.getlength(text)) <= room:
                break
            kept = min(kept - 1, int(kept * room / length) + 1)
        self._draw.text((x, y), text, ink, face)

    def place(self, tile: Tile, size: tuple[int, int], cell: tuple[int, int, int, int]) -> None:
        """A tile's pictures at the foot of a cell, or its words on a card."""
        left, top, right, bottom = cell
        if not tile.drawn:
            self._draw.rectangle((left, top, right - 1, bottom - 1), _CARD)
            lines = tile.word_lines((right - left) // _LETTER, (bottom - top) // _LINE)
            for at, line in enumerate(lines):
                ink = _RED if tile.problem else _INK
                self.write(left + 3, top + at * _LINE, line, right - left - 3, ink)
        for image in tile.drawn.get(size, ()):
            self.image.paste(image, (left, bottom - image.height))
            left += image.width + 2
