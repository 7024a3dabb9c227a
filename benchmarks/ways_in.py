"""CPU time of every way in: python benchmarks/ways_in.py DATA

Commands are timed against a release in the same run. A function's second call is timed against its own
networks and reading.
"""

import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
import zarr

import gonadia
from gonadia.images.base import Image
from gonadia.images.files import read_rgb
from gonadia.models.network import Network

ROOT = Path(__file__).parents[1]
RELEASE = "15cd034"  # 0.3.0
SHORT_S = 4  # a shorter command varies by a tenth, so the median of three runs is taken


def commands(data: Path) -> dict[str, list]:
    smears, labs = sorted((data / "smear/secreit/images").iterdir()), data / "he/labs"

    def testis(file: str, um_per_px: float) -> list:
        return ["testis", labs / file, "--protocol", "dog-he", "--um-per-px", um_per_px, "--out", "study"]

    scores = min((data / "cycles").glob("*.csv"))
    return {
        "help": ["--help"],
        "1 smear": ["smear", smears[-1], "--out", "study"],
        "20 smears": ["smear", *smears[-20:], "--out", "study"],
        "cycles": ["cycles", scores, "--codes", "1=P,2=E,3=M,4=D", "--out", "study"],
        "photograph of 0.25 mm2": testis("unlv_field.png", 0.72),
        "photograph of 0.9 mm2": testis("kartik_low.jpg", 0.62),
        "photograph of 5.6 mm2": testis("laminario_x100.jpg", 0.484),
        "demo": ["demo"],
    }


def command_seconds(source: Path, arguments: list) -> float:
    before = os.times()
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gonadia", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(source)}
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def time_commands(data: Path, release: str, only: str) -> None:
    with TemporaryDirectory() as name:
        archive = subprocess.check_output(["git", "archive", release, "src"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=name, check=True)
        Path(name, "src", "pi_heif.py").write_text("from pillow_heif import HeifImageFile")  # 0.3.0 needs it
        trees = Path(name, "src"), shutil.copytree(ROOT / "src", Path(name, "now"))
        compileall.compile_dir(name, quiet=1)
        for label, arguments in commands(data).items():
            if only in f"command: {label}":
                runs = [[command_seconds(tree, arguments) for tree in trees]]
                while runs[0][0] < SHORT_S and len(runs) < 3:
                    runs.append([command_seconds(tree, arguments) for tree in trees])
                then, now = np.median(runs, axis=0)
                print(
                    f"command: {label}: {then:.2f} CPU s at {release}, {now:.2f} now; {now / then:.2f} times"
                )


def calls(data: Path) -> dict[str, Callable[[], object]]:
    """Each also makes the table of its cells."""
    smear, wet = (read_rgb(max((data / "smear" / own).rglob("*.jpg"))) for own in ("secreit", "wet"))
    strip = np.hstack([read_rgb(path)[..., 2] for path in sorted((data / "dapi/strip").glob("0?.png"))])
    section, labs = np.vstack([strip, strip[::-1]] * 4), data / "he/labs"
    lazy = zarr.array(np.stack([section, section[::-1], section[:, ::-1]]), chunks=(1, 1024, 1024))

    def testis(image: object, protocol: str, um_per_px: float, **more: object) -> Callable[[], object]:
        return lambda: gonadia.analyse_testis(image, protocol, um_per_px=um_per_px, workers=1, **more).cells

    return {
        "stained smear": lambda: gonadia.analyse_smear(smear).cells,
        "unstained smear": lambda: gonadia.analyse_smear(wet).cells,
        "one DAPI tubule": testis(read_rgb(data / "dapi/staged/stage_VI.png")[..., 2], "mouse-dapi", 0.2),
        "DAPI of 1.5 mm2": testis(section, "mouse-dapi", 0.161),
        "the same as zarr, with two markers": testis(
            lazy, "mouse-dapi", 0.161, nuclear_channel=1, markers=[2, 3]
        ),
        "H&E of 0.45 mm2": testis(read_rgb(labs / "cetec_overview.jpg"), "dog-he", 0.686),
        "H&E file of 1.6 mm2": testis(labs / "laminario_x200.jpg", "dog-he", 0.26),
    }


def time_calls(data: Path, only: str) -> None:
    needed = [0.0]

    def count(owner: type, name: str) -> None:
        work = getattr(owner, name)

        def timed(*arguments: object) -> object:
            start, result = time.process_time(), work(*arguments)
            needed[0] += time.process_time() - start
            return result

        setattr(owner, name, timed)

    for owner, name in ((Network, "__call__"), (Image, "read_channels")):
        count(owner, name)
    cv2.setNumThreads(1)
    for label, call in calls(data).items():
        if only in f"call: {label}":
            call()
            needed[0], start = 0.0, time.process_time()
            call()
            whole = time.process_time() - start
            print(f"call: {label}: {whole:.2f} CPU s; {whole / needed[0]:.2f} times its networks and reading")


def main(data: Path, release: str = RELEASE, only: str = "") -> None:
    """`only` is a part of the lines that are wanted, such as `call` or `demo`."""
    time_commands(data.resolve(), release, only)
    time_calls(data, only)


if __name__ == "__main__":
    typer.run(main)
