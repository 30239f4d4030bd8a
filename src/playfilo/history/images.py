"""Whether a stored image is one that every provider takes."""

import base64
import io
from functools import lru_cache

from playfilo.history.messages import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
# Anthropic's limits, which are the tightest.
_MAX_BASE64 = 5 * 1024 * 1024
_MAX_SIDE = 8000


@lru_cache(maxsize=256)
def acceptable(image: Image) -> Image | None:
    """The image under its true media type, or `None` if it would be refused."""
    import PIL.Image

    if len(image.data) > _MAX_BASE64:
        return None
    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(image.data, validate=True)), formats=_FORMATS) as opened:
            if max(opened.size) > _MAX_SIDE:
                return None
            opened.load()
            return Image(image.data, f"image/{(opened.format or '').lower()}".replace("mpo", "jpeg"))
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None
