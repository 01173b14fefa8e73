"""Encode animated GIFs. This module runs in a worker, so it imports nothing from the app."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

# They total 255, because the last palette index means "unchanged pixel".
_EXACT_COLOUR_COUNT, _QUANTISED_COLOUR_COUNT = 150, 105


def encode_gif(pngs: Sequence[bytes], durations_ms: Sequence[int]) -> bytes:
    """Return a looping GIF of `pngs`, each shown for its entry in `durations_ms`.

    All frames share one palette, so colours do not flicker and only changed pixels are stored.
    """
    samples = np.vstack([_decode_pixels(pngs[i]) for i in (0, len(pngs) // 2, -1)])
    palette = _build_palette(Image.fromarray(samples))
    frames = (
        _apply_palette(_decode_pixels(png), palette) for png in pngs
    )  # one at a time, for memory
    first_frame = next(frames)
    file = io.BytesIO()
    first_frame.save(
        file, "GIF", save_all=True, append_images=frames, duration=durations_ms, loop=0
    )
    return file.getvalue()


def _decode_pixels(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def _list_colours(image: Image.Image) -> np.ndarray:
    """Return the distinct colours of `image`, in descending order of frequency."""
    colour_counts = image.getcolors(image.width * image.height) or []
    return np.array([colour for _, colour in sorted(colour_counts, reverse=True)], np.int32)


def _build_palette(image: Image.Image) -> np.ndarray:
    """Return the most frequent colours exactly, and a quantisation of all for lines and text."""
    colours = _list_colours(image)
    unique_colours = Image.fromarray(colours[None].astype(np.uint8))
    return np.vstack(
        [
            colours[:_EXACT_COLOUR_COUNT],
            _list_colours(unique_colours.quantize(_QUANTISED_COLOUR_COUNT).convert("RGB")),
        ]
    )


def _apply_palette(pixels: np.ndarray, palette: np.ndarray) -> Image.Image:
    """Map `pixels` to the nearest colours of `palette`.

    Pillow's own matching drops two bits of each channel, which discolours white and pale tints.
    """

    def pack_rgb(rgb: np.ndarray) -> np.ndarray:
        return np.asarray(
            rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]
        )

    colours = _list_colours(Image.fromarray(pixels))
    nearest = np.zeros(2**24, np.uint8)
    for chunk in np.array_split(colours, 1 + len(colours) // 2000):
        # The squared distance, without the term that is the same for every entry.
        distances = (palette**2).sum(axis=1) - 2 * chunk @ palette.T
        nearest[pack_rgb(chunk)] = distances.argmin(axis=1)
    image = Image.fromarray(nearest[pack_rgb(pixels)])
    image.putpalette(palette.astype(np.uint8).tobytes())
    return image
