"""A picture of tissue in a figure. Matplotlib's own image is far slower, and fills an SVG with a PNG."""

import base64
import io

import cv2
import numpy as np
import PIL.Image
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Affine2D


def show_photograph(axes: Axes, pixels: np.ndarray) -> None:
    """Fill `axes` with uint8 RGB `pixels`, which its coordinates then count from the top left."""
    axes.set(xlim=(0, pixels.shape[1]), ylim=(len(pixels), 0), aspect="equal")
    axes.add_artist(_Photograph(pixels))


class _Photograph(Artist):
    def __init__(self, pixels: np.ndarray) -> None:
        super().__init__()
        self._pixels = pixels

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes
        left, bottom, width, height = self.axes.bbox.bounds
        if svg := getattr(renderer, "writer", None):
            jpeg, top = io.BytesIO(), renderer.get_canvas_width_height()[1] - bottom - height
            PIL.Image.fromarray(self._pixels).save(jpeg, "JPEG", quality=95, subsampling=0)
            source = {"xlink:href": "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()}
            place = {"x": left, "y": top, "width": width, "height": height}
            svg.element("image", attrib=source | {name: f"{own:.3f}" for name, own in place.items()})
            return
        upward, context = cv2.cvtColor(cv2.flip(self._pixels, 0), cv2.COLOR_RGB2RGBA), renderer.new_gc()
        if renderer.option_scale_image():  # a PDF keeps the pixels as they are
            renderer.draw_image(context, left, bottom, upward, Affine2D().scale(width, height))
        else:
            scaled = cv2.resize(upward, (round(width), round(height)), interpolation=cv2.INTER_LINEAR)
            renderer.draw_image(context, round(left), round(bottom), scaled)
        context.restore()
