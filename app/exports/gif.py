"""Writes a GIF frame by frame. Pillow's own writer keeps every frame in memory, and its quantizer shifts colours."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

Pixels = NDArray[np.uint32]  # rows of 0xAARRGGBB

_UNCHANGED = 0  # the transparent index
_MAX_COLOURS = 255
_EDGE_TOLERANCE = 12  # how far in RGB an antialiased edge may be off; coarser edges compress better
_FLAT_PIXELS = 16  # a colour with this many pixels in horizontal runs is a fill or a line, and is kept exactly
_KEEP = 1  # the disposal method that leaves a frame under the next


def _channels(colours: Pixels) -> NDArray[np.int32]:
    return ((colours[:, None] >> np.array([16, 8, 0], np.uint32)) & 0xFF).astype(np.int32)


def _palette(colours: Pixels, counts: NDArray[np.intp], flat: NDArray[np.bool_]) -> tuple[bytes, NDArray[np.uint8]]:
    """A palette, and each colour's index in it. The worst served colour is added until all are close enough."""
    red, green, blue = _channels(colours).T.copy()
    allowed = np.where(flat, 0, _EDGE_TOLERANCE**2)
    error = np.full(len(colours), 2**20)
    indexes = np.zeros(len(colours), np.uint8)
    palette = bytearray(3)
    for index in range(1, _MAX_COLOURS + 1):
        need = np.where(error > allowed, np.where(flat, error + 2**20, error) * counts, 0)
        worst = need.argmax()
        if not need[worst]:
            break
        distance = (red - red[worst]) ** 2 + (green - green[worst]) ** 2 + (blue - blue[worst]) ** 2
        indexes[distance < error] = index
        error = np.minimum(error, distance)
        palette.extend((red[worst], green[worst], blue[worst]))
    return bytes(palette), indexes


def _patch(pixels: Pixels, changed: NDArray[np.bool_]) -> Image.Image:
    values = pixels[changed]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))  # runs are far fewer than pixels
    lengths = np.diff(starts, append=len(values))
    colours, which = np.unique(values[starts], return_inverse=True)
    counts = np.bincount(which, lengths).astype(np.intp)
    flat = np.bincount(which, np.where(lengths >= 4, lengths, 0)) >= _FLAT_PIXELS
    palette, indexes = _palette(colours, counts, flat)
    indexed = np.full(pixels.shape, _UNCHANGED, np.uint8)
    indexed[changed] = np.repeat(indexes[which], lengths)
    image = Image.fromarray(indexed)
    image.putpalette(palette)
    return image


class GifWriter:
    """Each frame stores only the pixels that changed, with a palette of its own."""

    def __init__(self, file: BinaryIO, size: tuple[int, int]) -> None:
        self._file = file
        self._shown: Pixels | None = None
        self._pending: tuple[Image.Image, tuple[int, int]] | None = None  # held until its duration is known
        self._pending_ms = 0
        screen = Image.new("P", size)
        screen.putpalette(bytes(3))
        file.writelines(GifImagePlugin.getheader(screen, info={"loop": 0})[0])

    def add(self, pixels: Pixels, milliseconds: int) -> None:
        """Adds a frame. The array is kept until the next frame, so it mustn't be painted over."""
        changed = np.ones(pixels.shape, bool) if self._shown is None else pixels != self._shown
        rows = np.flatnonzero(changed.any(axis=1))
        if len(rows):
            self._flush()
            columns = np.flatnonzero(changed[rows[0] : rows[-1] + 1].any(axis=0))
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            self._pending = _patch(pixels[box], changed[box]), (int(columns[0]), int(rows[0]))
        self._shown = pixels
        self._pending_ms += milliseconds

    def finish(self, hold_ms: int = 0) -> None:
        self._pending_ms += hold_ms
        self._flush()
        self._file.write(b";")

    def _flush(self) -> None:
        if self._pending:
            options = {"transparency": _UNCHANGED, "disposal": _KEEP, "include_color_table": True}
            patch, corner = self._pending
            pieces = GifImagePlugin.getdata(patch, corner, duration=min(self._pending_ms, 655_350), **options)
            self._file.writelines(pieces)
            pieces.clear()  # they belong to a class that only the garbage collector would free
        self._pending = None
        self._pending_ms = 0
