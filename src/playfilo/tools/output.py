"""A command's output: shown as it comes, its end kept in memory and the whole of it in a file."""

import asyncio
import codecs
import time
import uuid
from collections.abc import Collection
from pathlib import Path

from playfilo.agent.tool import ToolContext
from playfilo.fs import private_folder, private_opener
from playfilo.redaction.masks import MIN_KEY_LENGTH, mask_keys
from playfilo.text import MASK, count
from playfilo.tools.files import MAX_BYTES, MAX_LINES, MB

MAX_KEPT_BYTES = 64 * MB

_PROGRESS_SECONDS = 0.05


class Output:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._secrets = sorted((key for key in context.secrets if len(key) >= MIN_KEY_LENGTH), key=len, reverse=True)
        self._held = ""
        self._tail = b""
        self._size = self._newlines = self._shown = 0
        self._timer: asyncio.TimerHandle | None = None
        self._failure: str | None = None
        self.path: Path | None = None
        """The file, once there is more than the tail holds."""

    def add(self, data: bytes, *, final: bool = False) -> None:
        forgotten = self._context.forgotten
        text = forgotten.mask(mask_keys(self._held + self._decoder.decode(data, final), self._secrets))
        safe = start_of_possible_secret(text, self._secrets)
        if not final:
            safe = min(safe, forgotten.undecided_from(text))
        self._held = text[safe:]
        self._record(text[:safe].encode())
        if final:
            # Output that was cut off can end with most of a secret.
            self._record((MASK if len(self._held) >= MIN_KEY_LENGTH else self._held).encode())
            self._show()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, self._show)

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
        if self.truncated and room > 0 and not self._failure:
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
        if new:
            gap = f"\n[… {count(new - MAX_BYTES, 'byte')} not shown …]\n" if new > MAX_BYTES else ""
            self._context.progress(gap + self._tail[-new:].decode(errors="ignore"))


def _fresh_name() -> str:
    return f"bash-{time.strftime('%Y%m%d')}-{uuid.uuid4().hex[:8]}.log"


def start_of_possible_secret(text: str, secrets: Collection[str]) -> int:
    """From here on the text could be the beginning of a secret whose rest is still to come."""
    for start in range(max(len(text) - max(map(len, secrets), default=0), 0), len(text)):
        if any(secret.startswith(text[start:]) for secret in secrets):
            return start
    return len(text)
