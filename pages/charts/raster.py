"""Encode 2D arrays as indexed PNGs. They are translucent, so one image suits both themes."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from engine.arrays import Array

from .palette import NEGATIVE_COLOUR, POSITIVE_COLOUR

SHADE_COUNT = 32  # of each colour


def build_alpha_palette(colours: Sequence[str], max_opacity: float = 0.55) -> bytes:
    """Return an RGBA palette with SHADE_COUNT opacities per colour, from 0 to `max_opacity`."""
    alphas = np.rint(np.linspace(0, 255 * max_opacity, SHADE_COUNT)).astype(int)
    return bytes(
        channel
        for colour in colours
        for alpha in alphas
        for channel in (*ImageColor.getrgb(colour), alpha)
    )


def compute_palette_indices(colour: np.ndarray | int, strength: Array | float) -> np.ndarray:
    """Return palette indices for `colour` indices and `strength` in [0, 1]. NaN is transparent."""
    level = np.fmin(np.fmax(strength, 0), 1) * (SHADE_COUNT - 1) + 0.5
    return np.asarray(np.asarray(colour, np.uint8) * np.uint8(SHADE_COUNT) + level.astype(np.uint8))


def encode_indexed_png(indices: np.ndarray, palette: bytes, enlarge: int = 1) -> str:
    """Return a PNG data URL of the palette `indices`, whose first row is the bottom of the image.

    Each cell is repeated `enlarge` times in both directions, because browsers blur when upscaling.
    """
    pixels = indices[::-1].repeat(enlarge, 0).repeat(enlarge, 1) if enlarge > 1 else indices[::-1]
    image = Image.fromarray(np.ascontiguousarray(pixels))
    image.putpalette(palette, "RGBA")
    return encode_data_url(image)


def encode_data_url(image: Image.Image) -> str:
    """Return `image` as a base64 PNG data URL."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=4)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


_SIGNED_PALETTE = build_alpha_palette([NEGATIVE_COLOUR, POSITIVE_COLOUR], max_opacity=0.9)


def encode_signed_png(values: Array) -> str:
    """Return a PNG data URL of `values`: grey at −1, transparent at 0 and purple at 1."""
    return encode_indexed_png(compute_palette_indices(values > 0, np.abs(values)), _SIGNED_PALETTE)
