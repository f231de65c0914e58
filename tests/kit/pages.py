"""What a browser would make of a report."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Page(HTMLParser):
    """`rows` has the cells of every table's rows, and `images` every picture as RGB."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.images, self.links, self._texts = set(), [], [], [], []
        self._in_cell = False
        self.feed(path.read_text())
        self.text = " ".join("".join(self._texts).split())
        self.rows = [[cell.strip() for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            content = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            self.images.append(np.asarray(Image.open(io.BytesIO(content)).convert("RGB")))
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self._texts.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data

    @property
    def is_self_contained(self):
        return all(link.startswith(("data:", "#")) for link in self.links) and not self.tags & {"script", "link"}


def columns_with(plot, color):
    """Where across a plot a colour is, from 0 to 1."""
    from seg_core.reporting.page import MARGINS

    columns = np.flatnonzero((np.abs(plot.astype(int) - color).max(2) < 12).any(0)) / plot.shape[1]
    return (columns - MARGINS["left"]) / (MARGINS["right"] - MARGINS["left"])
