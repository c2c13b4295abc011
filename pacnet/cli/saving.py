"""Creating a command's output from `-o` and `--force`, and reporting where it was written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pacnet.cli.options import Options, reject_options
from pacnet.cli.terminal import print_status

if TYPE_CHECKING:
    from pacnet.storage.output import Output


def print_output_path(path: Path) -> None:
    """Print on stderr that `path` was written. This keeps stdout free for the result."""
    print_status(f"Wrote {path}")


@contextmanager
def report_output(
    options: Options, report: Callable[[Path], object], kind: str | None = None
) -> Iterator[Output]:
    """Create the output that `-o` and `--force` describe, and report it when the block exits.

    Args:
        options: The command's options.
        report: Called with the output's path if it was written, even after an exception.
        kind: The kind of file that the command writes, as in `pacnet.file_kinds`.

    Yields:
        The output.

    Raises:
        PacnetError: If `--force` was given without `-o`, or the path cannot be written.
    """
    from pacnet.storage.output import Output

    if not options.get("output"):
        reject_options(options, ["force"], "is for -o: a default name never replaces a file")
    output = Output(options.get("output"), options["force"], kind)
    try:
        yield output
    finally:
        if output.path:
            if output.requested_path and output.path != output.requested_path:
                print_status(f"{output.requested_path} already exists, and was not overwritten.")
            report(output.path)
