"""Reading a file of text that may be anything else."""

import stat
from pathlib import Path

MAX_FILE_BYTES = 256_000


class Unusable(Exception):
    """The message is the cause, to follow the file's name."""


def read_text(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unusable("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise Unusable(f"it is over the limit of {MAX_FILE_BYTES // 1000} KB; move details to files that it names")
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise Unusable(error.strerror) from None
    if "\0" in text:
        raise Unusable("it is not UTF-8 text; save it as UTF-8")
    return text
