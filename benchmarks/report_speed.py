"""What `gonadia report` costs on 16 slides of a million cells each: python benchmarks/report_speed.py

One such slide is analysed and timed. The study then holds it 16 times. It needs 12 GB of disk.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import mosaics
from slide_speed import TIMED, cost_of

from gonadia.study.store import open_study

SLIDES, SIDE_PX = 16, 57_500


def repeat(study: Path) -> None:
    with open_study(study) as opened:
        (entry,) = opened.inputs()
        calls = opened.tubules(entry)
        (details,) = opened.db.get("SELECT cells, preview FROM details")
        for n in range(2, SLIDES + 1):
            copy = replace(entry, id=n, file=f"{n}.tif", name=str(n), path=entry.path.with_name(f"{n}.tif"))
            opened.save(copy, calls, **details)
    print(f"{SLIDES * sum(sum(call.counts.values()) for call in calls):,} cells")


def main(folder: Path) -> None:
    slide, study, sheet = folder / "1.tif", folder / "study", folder / "animals.csv"
    mosaics.write_he(slide, mosaics.simulated("dog"), SIDE_PX, SIDE_PX)
    rows = [f"{n + 1}.tif,dog{n // 2},{'dosed' if n % 4 > 1 else 'control'}" for n in range(SLIDES)]
    sheet.write_text("\n".join(["file,animal,group", *rows]))
    one = cost_of(TIMED, "testis", slide, "--protocol", "dog-he", "--out", study)
    print(f"Analysing one slide: {one.cpu_s:.0f} CPU s, {one.peak_gb:.2f} GB", flush=True)
    repeat(study)
    for name in ("with the cell tables and QuPath exports of 15 slides", "with those in place"):
        cost = cost_of(TIMED, "report", study, "--sheet", sheet, "--control", "control")
        shares = f"{cost.cpu_s / SLIDES / one.cpu_s:.1%} of the analyses' CPU time, {cost.peak_gb:.2f} GB"
        print(f"Report, {name}: {cost.cpu_s:.0f} CPU s, {shares}", flush=True)
    print(f"report.html: {(study / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
