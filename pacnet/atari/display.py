"""Showing the emulator's screens in a window, or saving them as an image."""

from collections.abc import Iterator
from itertools import islice
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pacnet.rendering.gif import write_gif
from pacnet.storage.output import Output
from pacnet.ui.window import ImageWindow

type Screens = Iterator[NDArray[np.uint8]]

_IMAGE_SIZE = (640, 420)  # an Atari's pixels are twice as wide as they are high
_MIN_FRAME_MILLISECONDS = 20  # browsers slow down a GIF whose frames are shorter


def _scale_image(image: Image.Image) -> Image.Image:
    return image.resize(_IMAGE_SIZE, Image.Resampling.NEAREST).convert("RGB")


def show_screens(screens: Screens, frame_rate: float, title: str) -> None:
    """Show `frame_rate` screens a second, until they end or the user closes the window."""
    window = ImageWindow(title, frame_rate)
    try:
        for screen in screens:
            is_open = window.show(np.asarray(_scale_image(Image.fromarray(screen))))
            if not is_open:
                break
    finally:
        window.close()


def save_screens(screens: Screens, frame_rate: float, seconds: float, output: Output) -> None:
    """Write a GIF that lasts at most `seconds`, or a PNG of that GIF's last frame."""
    stride = ceil(_MIN_FRAME_MILLISECONDS * frame_rate / 1000)
    screen_count = max(round(seconds * frame_rate), 1)
    images = [
        Image.fromarray(screen).quantize() for screen in islice(screens, 0, screen_count, stride)
    ]
    with output.open_atomic() as file:
        if output.target_path.suffix.lower() == ".png":
            _scale_image(images[-1]).save(file, "PNG")
            return
        # A GIF counts time in centiseconds. Rounding the boundaries avoids a cumulative error.
        boundary_centiseconds = np.round(np.arange(len(images) + 1) * stride * 100 / frame_rate)
        duration_milliseconds = np.diff(boundary_centiseconds.astype(int) * 10).tolist()
        frames = zip(map(_scale_image, images), duration_milliseconds, strict=True)
        write_gif(file, frames, _merge_palettes(images))


def _merge_palettes(images: list[Image.Image]) -> Image.Image:
    """Return an image whose palette holds every color of the quantized `images`."""
    colors = {color for image in images for color in image.palette.colors}  # type: ignore[union-attr]
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for color in sorted(colors) for channel in color])
    return palette
