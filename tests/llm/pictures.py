import base64
import io

import PIL.Image

from playfilo.history.messages import Image


def picture(kind="PNG", size=(2, 2)):
    PIL.Image.new("RGB", size, "red").save(file := io.BytesIO(), kind)
    return Image(base64.b64encode(file.getvalue()).decode(), f"image/{kind.lower()}")
