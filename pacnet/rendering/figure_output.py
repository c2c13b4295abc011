"""Saving Matplotlib figures as PNG files, and embedding images in HTML."""

from base64 import b64encode
from io import BytesIO
from typing import TYPE_CHECKING

from pacnet.storage.output import Output

if TYPE_CHECKING:  # Matplotlib is slow to import, and most callers never draw.
    from matplotlib.figure import Figure

_HTML_DPI = 90


def format_image_html(data: bytes, kind: str, alt: str) -> str:
    """Return an `<img>` element that embeds `data`, an image of the format `kind` (png or gif)."""
    return f'<img alt="{alt}" src="data:image/{kind};base64,{b64encode(data).decode()}">'


def format_figure_html(figure: Figure, alt: str) -> str:
    """Return an `<img>` element that embeds `figure` as a PNG, with the alternative text `alt`."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_HTML_DPI)
    return format_image_html(buffer.getvalue(), "png", alt)


def save_figure(figure: Figure, output: Output) -> None:
    """Write a PNG. It is rendered in memory, so a kill meanwhile leaves no temporary file.

    Args:
        figure: The figure to render.
        output: The file to write.

    Raises:
        PacnetError: If the file cannot be written.
    """
    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    with output.open_atomic() as file:
        file.write(buffer.getvalue())
