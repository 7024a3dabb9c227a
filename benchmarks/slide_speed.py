"""Time and memory of `gonadia testis` on whole slides, beside STAGETOOL's two architectures.

    python benchmarks/slide_speed.py DATA [--scale 0.25] [--only mouse dog] [--keep FOLDER]

DATA is the folder of real images. The baseline needs torchvision. Linux and macOS only.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mosaics

SECTION_PX, BIG_HE_PX, BASELINE_TILE_PX = 24_832, 63_488, 1024
PARTS = ["baseline", "mouse", "tenth", "markers", "simulated", "dog", "glass"]
# The command, with a clock around its networks.
TIMED = """
import atexit, sys, time
from gonadia.models.network import Network
from gonadia.cli.app import app
call, spent = Network.__call__, []
def timed(network, pixels):
    start = time.thread_time()
    maps = call(network, pixels)
    spent.append(time.thread_time() - start)
    return maps
Network.__call__ = timed
atexit.register(lambda: print(sum(spent)))
app()
"""
BASELINE = """
import time, torch
from torchvision.models import detection, resnext101_32x8d
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import FrozenBatchNorm2d
torch.manual_seed(0); torch.set_num_threads(1)
size = {"min_size": 1024, "max_size": 1024}
trunk = BackboneWithFPN(
    resnext101_32x8d(norm_layer=FrozenBatchNorm2d),
    {f"layer{n + 1}": str(n) for n in range(4)}, [256, 512, 1024, 2048], 256,
)
for name, module in trunk.named_modules():
    if name.endswith("bn3"):
        module.weight.fill_(0.1)  # or random weights overflow, and leave the heads nothing to do
models = [
    detection.maskrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=6, **size).eval(),
    detection.FasterRCNN(trunk, num_classes=10, **size).eval(),
]
times = []
with torch.inference_mode():
    for _ in range(3):
        start = time.process_time()
        for model in models:
            model([torch.rand(3, 1024, 1024)])
        times.append(time.process_time() - start)
print(min(times))
"""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_gb: float
    printed: float  # the last line of the output


def cost_of(*arguments: object) -> Cost:
    """Of a new Python process, with the threads and the allocator that a user has."""
    plain = {k: v for k, v in os.environ.items() if not k.startswith("MALLOC_") and "NUM_THREADS" not in k}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=plain
    ) as run:
        output = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(output)
    peak_gb = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return Cost(
        usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak_gb, float(output.split()[-1])
    )


def written_apart(path: Path, write: Callable[[Path], None]) -> None:
    """Write a slide in a process of its own, since a child's peak memory starts from its parent's."""
    writer = multiprocessing.get_context("fork").Process(target=write, args=[path.with_suffix(".part")])
    writer.start()
    writer.join()
    if writer.exitcode:
        raise SystemExit(f"cannot write {path}")
    path.with_suffix(".part").rename(path)


def analysed(path: Path, write: Callable[[Path], None], tissue_um: float, *options: str) -> Cost:
    if not path.exists():
        written_apart(path, write)
    with tempfile.TemporaryDirectory(dir=path.parent) as study:
        cost = cost_of(TIMED, "testis", path, "--out", study, "--protocol", *options)
    mm2 = (tissue_um / 1000) ** 2
    print(
        f"{path.name:<32}{mm2:7.1f}{cost.cpu_s:8.1f}{cost.cpu_s / mm2:9.2f}{cost.wall_s:8.1f}"
        f"{cost.cpu_s / cost.wall_s:7.2f}{cost.peak_gb:7.2f}{cost.printed / cost.cpu_s:10.0%}",
        flush=True,
    )
    return cost


def measure(data: Path, folder: Path, scale: float, parts: list[str]) -> None:
    side = round(SECTION_PX * scale)
    tissue_um = side * mosaics.DAPI_UM_PER_PX
    he_px = round(tissue_um / mosaics.HE_UM_PER_PX)

    def mouse(source: str, side_px: int, channels: int = 1, *options: str) -> Cost:
        def write(path: Path) -> None:
            piece = mosaics.real_strip(data) if source == "strip" else mosaics.simulated("mouse")
            mosaics.write_dapi(path, piece, side_px, channels)

        path = folder / f"{source}-{side_px}x{channels}.ome.tif"
        return analysed(path, write, side_px * mosaics.DAPI_UM_PER_PX, "mouse-dapi", *options)

    def dog(side_px: int) -> Cost:
        def write(path: Path) -> None:
            mosaics.write_he(path, mosaics.simulated("dog"), side_px, he_px)

        return analysed(folder / f"dog-{he_px}-in-{side_px}.tif", write, tissue_um, "dog-he")

    runs = {
        "baseline": lambda: cost_of(BASELINE),
        "mouse": lambda: mouse("strip", side),
        "tenth": lambda: mouse("strip", round(side / 10**0.5)),
        "markers": lambda: mouse("strip", side, 3, "--marker", "SOX9", "--marker", "SCP3"),
        "simulated": lambda: mouse("simulated", side),
        "dog": lambda: dog(he_px),
        "glass": lambda: dog(round(BIG_HE_PX * scale)),
    }
    print(
        f"{'slide':<32}{'mm2':>7}{'CPU s':>8}{'per mm2':>9}{'wall s':>8}{'cores':>7}{'GB':>7}{'networks':>10}"
    )
    compare({part: runs[part]() for part in PARTS if part in parts}, side)


def compare(costs: dict[str, Cost], side_px: int) -> None:
    if baseline := costs.get("baseline"):
        print(f"STAGETOOL's architectures: {baseline.printed:.1f} CPU s for their fastest tile")
        whole_s = baseline.printed * (side_px / BASELINE_TILE_PX) ** 2
        for part in filter(costs.get, ("mouse", "markers", "simulated")):
            print(f"{part}: {whole_s / costs[part].cpu_s:.0f} times as fast")
    for a, b in (("mouse", "tenth"), ("dog", "mouse"), ("dog", "simulated"), ("glass", "dog")):
        if a in costs and b in costs:
            times, memory = costs[a].cpu_s / costs[b].cpu_s, costs[a].peak_gb / costs[b].peak_gb
            print(f"{a} over {b}: {times:.2f} times the CPU time, {memory:.2f} times the memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="of each slide's side")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the slides for another run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        measure(given.data, given.keep or Path(scratch), given.scale, given.only)
