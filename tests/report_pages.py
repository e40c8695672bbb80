"""Reading the contents of an HTML report."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class _FigureParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.images = []

    def handle_starttag(self, tag, attrs):
        if tag == "img":
            self.images.append(dict(attrs))


def read_captions(path):
    """Return the caption of each image, after checking that it is embedded and is not blank."""
    parser = _FigureParser()
    parser.feed(path.read_text("utf-8"))
    for image in parser.images:
        header, _, payload = image["src"].partition(",")
        assert header.startswith("data:image/")
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(payload))).convert("L"))
        assert np.ptp(pixels) > 0
    return [image["alt"] for image in parser.images]
