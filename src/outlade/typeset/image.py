"""A PNG or JPEG picture as a PDF image."""

import io
from typing import NamedTuple

from outlade.errors import InputError
from outlade.typeset.document import Document, Page
from outlade.typeset.objects import text_string

_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 1200


class Picture(NamedTuple):
    width: int
    height: int
    pixels: bytes
    """Red, green and blue, on white."""
    pillow: str
    """The version that decoded it."""

    def draw(
        self, document: Document, page: Page, box: tuple[float, float, float, float], text: str
    ) -> None:
        """`box` is x, y, width and height, and `text` is what a screen reader says."""
        entries = b"/Subtype/Image/Width %d/Height %d" % (self.width, self.height)
        entries += b"/Type/XObject/ColorSpace/DeviceRGB/BitsPerComponent 8"
        name = f"Image{len(document.images)}"
        document.images[name] = document.file.add_stream(self.pixels, entries)
        x, y, width, height = box
        layout = b"/A<</O/Layout/BBox[%.2f %.2f %.2f %.2f]>>" % (x, y, x + width, y + height)
        figure = document.element("Figure", entries=b"/Alt" + text_string(text) + layout)
        placed = (width, height, x, y, name.encode())
        page.draw(b"q %.2f 0 0 %.2f %.2f %.2f cm/%b Do Q\n" % placed, figure)


def read_logo(data: bytes) -> Picture:
    """Upright, and no larger than print needs."""
    from PIL import Image, ImageOps, UnidentifiedImageError, __version__

    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG"]) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise ValueError(f"it has more than {_MOST_PIXELS:,} pixels")
            image = ImageOps.exif_transpose(opened)
            if image.mode == "I;16":
                # Pillow would clip 16-bit grey to white.
                image = image.point(lambda level: level / 257)
            image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "it is no PNG or JPEG" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            "bad_logo", f"The logo cannot be read: {reason}.", "Save it again as a small PNG."
        ) from error
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return Picture(*white.size, white.tobytes(), __version__)
