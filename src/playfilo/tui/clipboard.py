"""The system's clipboard, through whichever program this machine has for it. Both directions block."""

import base64
import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from playfilo.errors import PlayfiloError
from playfilo.history.images import UnusableImage, load_image
from playfilo.history.messages import Image

MAX_IMAGE_BYTES = 32 * 1024 * 1024

_COPIERS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "--input", "--clipboard"])
_IMAGE_TYPES = tuple(f"image/{kind}" for kind in ("png", "jpeg", "webp", "gif", "bmp", "tiff"))
_XCLIP = ["xclip", "-selection", "clipboard", "-out", "-target"]
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms; $image = [Windows.Forms.Clipboard]::GetImage(); "
    "if ($image) { $png = New-Object IO.MemoryStream; $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); "
    "[Convert]::ToBase64String($png.ToArray()) }"
)
_SECONDS = 10
_TOO_LARGE = f"The clipboard's image is larger than the limit of {MAX_IMAGE_BYTES >> 20} MB. Crop or scale it first."


def copy_text(data: bytes) -> bool:
    """Whether a program took it."""
    for command in _COPIERS:
        if shutil.which(command[0]):
            with suppress(OSError, subprocess.SubprocessError):  # Over SSH, they have no display to copy to.
                quiet = subprocess.DEVNULL
                return bool(subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=3, check=True))
    return False


def pasted_image(environ: Mapping[str, str]) -> tuple[Image, str]:
    """With a line that describes it."""
    readers = dict(_readers(environ))
    if not readers:
        raise PlayfiloError(
            "There is no display here, and so no clipboard to take an image from, as over SSH. "
            "Save the image as a file, and name that in your message."
        )
    if not (present := [read for program, read in readers.items() if shutil.which(program)]):
        raise PlayfiloError(f"Pasting an image needs {' or '.join(readers)}, which is not on the PATH. Install it.")
    if not (data := next(filter(None, (read() for read in present)), None)):
        raise PlayfiloError("The clipboard has no image. Paste text with the terminal's own key.")
    if len(data) > MAX_IMAGE_BYTES:
        raise PlayfiloError(_TOO_LARGE)
    try:
        if loaded := load_image(io.BytesIO(data)):
            return loaded
    except UnusableImage as error:
        raise PlayfiloError(f"What the clipboard holds {error}") from None
    raise PlayfiloError("What the clipboard holds is no image that can be read. Copy it again.")


def _readers(environ: Mapping[str, str]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    if sys.platform == "darwin":
        yield "osascript", _from_macos
    if environ.get("WAYLAND_DISPLAY"):
        yield "wl-paste", partial(_by_type, ["wl-paste", "--list-types"], ["wl-paste", "--no-newline", "--type"])
    if environ.get("DISPLAY"):
        yield "xclip", partial(_by_type, [*_XCLIP, "TARGETS"], _XCLIP)
    if environ.get("WSL_DISTRO_NAME"):
        yield "powershell.exe", _from_windows


def _by_type(list_types: list[str], read: list[str]) -> bytes:
    offered = _output(list_types).decode(errors="replace").split()
    return next((_output([*read, kind]) for kind in _IMAGE_TYPES if kind in offered), b"")


def _from_macos() -> bytes:
    """It prints «data PNGf89504E…»."""
    printed = _output(["osascript", "-e", "the clipboard as «class PNGf»"]).decode(errors="replace")
    with suppress(ValueError):
        return bytes.fromhex(printed.partition("PNGf")[2].partition("»")[0])
    return b""


def _from_windows() -> bytes:
    with suppress(ValueError):
        return base64.b64decode(_output(["powershell.exe", "-NoProfile", "-STA", "-Command", _POWERSHELL]))
    return b""


def _output(command: list[str]) -> bytes:
    """Empty if it fails, which is how these programs say that the clipboard is empty."""
    quiet = subprocess.DEVNULL
    with tempfile.TemporaryFile() as file:
        try:
            done = subprocess.run(command, stdin=quiet, stdout=file, stderr=quiet, timeout=_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise PlayfiloError(f"{command[0]} gave no answer in {_SECONDS} s. Copy the image again.") from None
        if file.seek(0, io.SEEK_END) > 3 * MAX_IMAGE_BYTES:  # In hexadecimal it is twice as long.
            raise PlayfiloError(_TOO_LARGE)
        file.seek(0)
        return b"" if done.returncode else file.read()
