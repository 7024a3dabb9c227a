"""CPU time of a section, against an earlier commit: python benchmarks/speed_against_release.py"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he

ROOT = Path(__file__).parents[1]
TIMED = """
import sys, time, numpy
from gonadia.images.array import ArrayImage
from gonadia.models.folder import load_model
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling
image, model = ArrayImage(numpy.load(sys.argv[2]), 0.4), load_model(sys.argv[1])
start = time.process_time()
analyse_slide(image, model, load_protocol(sys.argv[1]), Tiling())
print(time.process_time() - start)
"""


def cpu_seconds(source: Path, protocol: str, pixels: Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(source)}
    return float(subprocess.check_output([sys.executable, "-c", TIMED, protocol, pixels], env=environment))


def main(commit: str = "15cd034") -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=scratch, check=True)
        for protocol, species, render in (("dog-he", "dog", render_he), ("mouse-dapi", "mouse", render_dapi)):
            field = render(simulate_section(species, 800_000, (700, 700)), 0.4, 800_000).pixels
            mirrored = [(0, side) for side in field.shape[:2]] + [(0, 0)] * (field.ndim - 2)
            np.save(scratch / "a.npy", np.pad(field, mirrored, "symmetric"))
            then, now = (cpu_seconds(tree / "src", protocol, scratch / "a.npy") for tree in (scratch, ROOT))
            print(f"{protocol}, 2 mm2: {then:.1f} CPU s at {commit}, {now:.1f} now; {now / then:.2f} times")


if __name__ == "__main__":
    typer.run(main)
