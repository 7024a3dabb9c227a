"""Cut a view into tiles such that every pixel, and so every object's centre, has exactly one owner."""

from dataclasses import dataclass

import numpy as np

from gonadia.images.view import View

# The coarsest stride of any network. Tiles that start on it give the same maps wherever they are cut.
ALIGN_PX = 32


@dataclass(frozen=True)
class Tile:
    x: int
    y: int
    width: int
    height: int

    def read(self, view: View, halo_px: int) -> np.ndarray:
        """Read the tile with a margin of `halo_px`, and more on the right and below to fit `ALIGN_PX`."""
        width, height = (side + 2 * halo_px + -side % ALIGN_PX for side in (self.width, self.height))
        return view.read(self.x - halo_px, self.y - halo_px, width, height)

    def owns(self, xy: np.ndarray) -> np.ndarray:
        """Return which of the points (n, 2) lie in the tile."""
        x, y = xy.T
        return (x >= self.x) & (x < self.x + self.width) & (y >= self.y) & (y < self.y + self.height)


def tile_grid(width: int, height: int, side_px: int) -> list[Tile]:
    if side_px % ALIGN_PX:
        raise ValueError(f"the tile side must be a multiple of {ALIGN_PX}")
    return [
        Tile(x, y, min(side_px, width - x), min(side_px, height - y))
        for y in range(0, height, side_px)
        for x in range(0, width, side_px)
    ]
