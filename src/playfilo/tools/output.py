"""A command's output: shown as it comes, its end kept in memory and the whole of it in a file."""

import asyncio
import codecs
import time
import uuid
from pathlib import Path

from playfilo.agent.tool import ToolContext, redactor_of
from playfilo.fs import private_folder, private_opener
from playfilo.redaction import MaskedStream
from playfilo.text import count
from playfilo.tools.files import MAX_BYTES, MAX_LINES, MB

MAX_KEPT_BYTES = 64 * MB

_PROGRESS_SECONDS = 0.05


class Output:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._stream = MaskedStream(redactor_of(context))
        self._tail = b""
        self._size = self._newlines = self._shown = self._read = 0
        self._detached = False
        self._timer: asyncio.TimerHandle | None = None
        self._failure: str | None = None
        self.path: Path | None = None
        """The file, once there is more than the tail holds or the command is a job."""

    def add(self, data: bytes, *, final: bool = False) -> None:
        self._record(self._stream.add(self._decoder.decode(data, final), final=final).encode())
        if final:
            self._show()
        elif not self._timer and not self._detached:
            self._timer = asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, self._show)

    def detach(self) -> None:
        """The call is over and the command goes on: show nothing more, and keep everything."""
        self._show()
        self._detached = True
        if not self.path and not self._failure:
            self._keep(self._tail)

    def unread(self) -> str:
        """The end of what has come since this was last asked."""
        new, self._read = self._size - self._read, self._size
        text = "\n".join(self._tail[-new:].decode(errors="ignore").split("\n")[-MAX_LINES:]) if new else ""
        skipped = new - len(text.encode())
        return f"[… {count(skipped, 'byte')} not shown …]\n{text}" if skipped else text

    @property
    def truncated(self) -> bool:
        return self._size > MAX_BYTES or self._lines > MAX_LINES

    def tail(self) -> str:
        if not self.truncated:
            return self._tail.decode()
        pieces = self._tail[-MAX_BYTES:].decode(errors="ignore").split("\n")
        # The first piece is what the cut left of a line. It goes, unless it is much of what there is.
        if self._size > MAX_BYTES and len(pieces[0]) < 1000:
            del pieces[0]
        return "\n".join(pieces[-MAX_LINES - (pieces[-1] == "") :])

    def notice(self) -> str:
        """What the tail lacks and where that is."""
        if self._failure:
            where = f"The rest could not be kept: {self._failure}"
        elif self._size > MAX_KEPT_BYTES:
            where = f"The first {MAX_KEPT_BYTES // MB} MB are in {self.path}"
        else:
            where = f"All of it is in {self.path}"
        return f"[This is the end of {count(self._lines, 'line')} ({count(self._size, 'byte')}). {where}]"

    @property
    def _lines(self) -> int:
        return self._newlines + (not self._tail.endswith(b"\n"))

    def _record(self, data: bytes) -> None:
        room = MAX_KEPT_BYTES - self._size
        self._size += len(data)
        self._newlines += data.count(b"\n")
        self._tail += data
        if (self.truncated or self._detached) and room > 0 and not self._failure:
            self._keep(data[:room] if self.path else self._tail)
        self._tail = self._tail[-MAX_BYTES:]

    def _keep(self, data: bytes) -> None:
        try:
            path = self.path or private_folder(self._context.output_folder) / _fresh_name()
            with open(path, "ab", opener=private_opener) as file:
                file.write(data)
            self.path = path
        except OSError as error:
            self._failure, self.path = str(error), None

    def _show(self) -> None:
        """In batches, and only the end of each, so that a flood cannot swamp a terminal or a client."""
        if self._timer:
            self._timer.cancel()
        new, self._shown, self._timer = self._size - self._shown, self._size, None
        if new and not self._detached:
            gap = f"\n[… {count(new - MAX_BYTES, 'byte')} not shown …]\n" if new > MAX_BYTES else ""
            self._context.progress(gap + self._tail[-new:].decode(errors="ignore"))


def _fresh_name() -> str:
    return f"bash-{time.strftime('%Y%m%d')}-{uuid.uuid4().hex[:8]}.log"
