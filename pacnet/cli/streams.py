"""Standard output and error streams that never raise, so that printing cannot abort a command."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

# What a write gives after the reader has closed a pipe, a terminal, or a pipe on Windows.
_CLOSED_READER_ERRNOS = (errno.EPIPE, errno.EIO, errno.EINVAL)


class _SafeStream(io.TextIOBase):
    """A text stream that escapes unencodable characters, and stores write errors in `error`."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or open(os.devnull, "w")  # noqa: PTH123, SIM115
        self.error: OSError | None = None

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding or "utf-8"

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        # Click probes for a binary stream by writing bytes, for which `str.encode` raises.
        encoded = str.encode(text, self.encoding, "backslashreplace")
        try:
            self._stream.write(encoded.decode(self.encoding))
            self._stream.flush()
        except OSError as error:
            self.error = error
            # Otherwise, flushing the remaining buffer would fail again when Python exits.
            with suppress(OSError), open(os.devnull, "w") as null_device:  # noqa: PTH123
                os.dup2(null_device.fileno(), self.fileno())
        return len(text)


@contextmanager
def use_safe_streams() -> Iterator[None]:
    """Replace stdout and stderr by streams that defer write errors to the end of the block.

    Raises:
        OSError: If a write to stdout failed, unless the cause was that its reader had closed it.
    """
    stdout = _SafeStream(sys.stdout)
    stderr = _SafeStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
    if stdout.error and stdout.error.errno not in _CLOSED_READER_ERRNOS:
        raise stdout.error
