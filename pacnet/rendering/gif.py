"""A streaming GIF encoder."""

from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image

_TRANSPARENT_INDEX = 255  # A pixel with this palette index shows the previous frame.
_PALETTE_BYTES = 256 * 3
_KEEP_PREVIOUS_FRAME = 1  # GIF disposal method
_TRAILER = b";"


def write_gif(
    file: IO[bytes], frames: Iterator[tuple[Image.Image, int]], palette: Image.Image
) -> None:
    """Write a looping GIF one frame at a time, so that memory use is independent of its length.

    Each frame stores only the pixels that differ from the previous one.

    Args:
        file: The binary file to write to.
        frames: Pairs of an RGB image and its duration in milliseconds.
        palette: An image in mode "P" whose palette has at most 255 colors.
    """
    previous_pixels = None
    for frame, duration in frames:
        image = frame.quantize(palette=palette, dither=Image.Dither.NONE)
        pixels = np.asarray(image)
        if previous_pixels is None:
            image.putpalette(bytes(palette.getpalette() or []).ljust(_PALETTE_BYTES, b"\0"))
            header, _ = GifImagePlugin.getheader(image, info={"loop": 0})
            file.writelines(header)
        else:
            is_unchanged = pixels == previous_pixels
            image = Image.fromarray(np.where(is_unchanged, np.uint8(_TRANSPARENT_INDEX), pixels))
        frame_data = GifImagePlugin.getdata(
            image, duration=duration, transparency=_TRANSPARENT_INDEX, disposal=_KEEP_PREVIOUS_FRAME
        )
        file.writelines(frame_data)
        previous_pixels = pixels
    file.write(_TRAILER)
