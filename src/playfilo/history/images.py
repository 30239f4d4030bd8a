"""Images in a form that every provider takes."""

import base64
import io
from functools import lru_cache
from typing import TYPE_CHECKING, BinaryIO

from playfilo.history.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# Anthropic is the strictest: 2,000 pixels a side once a request has many images, and 5 MB of base64.
MAX_SIDE = 2000
MAX_SENT_BYTES = 3 * 1024 * 1024
MAX_PIXELS = 80_000_000

_SENT_FORMATS = ("PNG", "JPEG", "WEBP")
_READ_FORMATS = (*_SENT_FORMATS, "GIF", "BMP", "TIFF")


class UnusableImage(ValueError):
    """The message goes on from the image's name."""


@lru_cache(maxsize=256)
def acceptable(image: Image) -> Image | None:
    """The image under its true media type, scaled if need be, or `None` if there is no sending it."""
    try:
        loaded = load_image(io.BytesIO(base64.b64decode(image.data, validate=True)))
    except ValueError:
        return None
    return loaded[0] if loaded else None


def load_image(file: BinaryIO) -> tuple[Image, str] | None:
    """The image and a line that describes it, or `None` if the file is no image."""
    from PIL import Image as pillow
    from PIL import UnidentifiedImageError

    try:
        with pillow.open(file, formats=_READ_FORMATS) as picture:
            if picture.width * picture.height <= MAX_PIXELS:
                return _prepare(picture, file)
    except UnidentifiedImageError:
        return None
    except pillow.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnusableImage(f"is a damaged image: {error}.") from None
    raise UnusableImage(f"has more than the limit of {MAX_PIXELS:,} pixels. Crop or scale it first.")


def _prepare(picture: "Picture", file: BinaryIO) -> tuple[Image, str]:
    from PIL import ExifTags, ImageOps

    kind = picture.format or ""
    as_it_is = (
        kind in _SENT_FORMATS
        and max(picture.size) <= MAX_SIDE
        and file.seek(0, io.SEEK_END) <= MAX_SENT_BYTES
        and picture.mode != "CMYK"
        and picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
        and not getattr(picture, "is_animated", False)
    )
    # Decodes all of it. A damaged image in the history would make the provider refuse every later request.
    ImageOps.exif_transpose(picture, in_place=True)
    note = f"{kind} image, {picture.width}×{picture.height}"
    if as_it_is:
        file.seek(0)
        data = file.read()
    else:
        small = _shrunk(picture)
        kind, data = _compressed(small, lossless=kind not in ("JPEG", "MPO"))
        if small.size != picture.size:
            note += f", scaled to {small.width}×{small.height}"
    return Image(base64.b64encode(data).decode(), f"image/{kind.lower()}"), note


def _shrunk(picture: "Picture") -> "Picture":
    if picture.mode == "I;16":  # Converting would clip, not scale, and leave a white picture.
        picture = picture.point(lambda value: value / 257)
    small = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    small.thumbnail((MAX_SIDE, MAX_SIDE))
    return small


def _compressed(picture: "Picture", *, lossless: bool) -> tuple[str, bytes]:
    from PIL import Image as pillow

    if lossless and len(data := _saved(picture, "PNG")) <= MAX_SENT_BYTES:
        return "PNG", data
    opaque = pillow.new("RGB", picture.size, "white")
    opaque.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    data = _saved(opaque, "JPEG", quality=85)
    # At the lower quality even pure noise fits.
    return "JPEG", data if len(data) <= MAX_SENT_BYTES else _saved(opaque, "JPEG", quality=50)


def _saved(picture: "Picture", kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()
