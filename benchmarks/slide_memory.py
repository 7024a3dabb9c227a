"""Peak memory of `gonadia testis` on dog slides of any area: python benchmarks/slide_memory.py [207 414]

A slide of 207 mm² has about a million cells, and needs 2 GB of disk. With --replay the nucleus network runs
on the first tiles only, and its last maps stand in for the others. That needs the same memory, and a third
of the time.
"""

import argparse
import tempfile
from pathlib import Path

import mosaics
import pyarrow.parquet as pq
from slide_speed import TIMED, cost_of, written_apart

REPLAY = """
from gonadia.models.network import Network
real, calls, kept = Network.__call__, [], {}
def replayed(network, pixels):
    if len(calls) > 12 and (network, pixels.shape) in kept:
        return {name: plane.copy() for name, plane in kept[network, pixels.shape].items()}
    maps = real(network, pixels)
    if "kind" in maps and pixels.shape[0] == pixels.shape[1] > 512:
        calls.append(None)
        kept[network, pixels.shape] = maps
    return maps
Network.__call__ = replayed
"""


def measure(folder: Path, area_mm2: float, replay: bool) -> None:
    slide, side_px = folder / "slide.tif", round(area_mm2**0.5 * 1000 / mosaics.HE_UM_PER_PX)
    written_apart(slide, lambda path: mosaics.write_he(path, mosaics.simulated("dog"), side_px, side_px))
    command = "testis", slide, "--protocol", "dog-he", "--workers", 2, "--out", folder / "study"
    cost = cost_of(REPLAY + TIMED if replay else TIMED, *command)
    cells = pq.read_metadata(folder / "study" / "tables" / "cells" / "slide.parquet").num_rows
    networks = "" if replay else f", {cost.printed / cost.cpu_s:.0%} in the networks"
    print(
        f"{area_mm2:g} mm2, {cells:,} cells: {cost.peak_gb:.2f} GB, {cost.cpu_s:.0f} CPU s{networks}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", type=float, nargs="*", default=[207, 414], help="in mm2")
    parser.add_argument("--replay", action="store_true")
    given = parser.parse_args()
    for area in given.areas:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), area, given.replay)
