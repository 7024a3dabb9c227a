"""The page, its figures and the workbook."""

import io
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import gonadia, page_of, table
from PIL import Image

from gonadia import api
from gonadia.study.store import Study, open_study

HOSTILE = ["=1+1", "<script>a()</script>", "../../up", "007", "@A1\x01"]


@pytest.fixture
def study(tmp_path, painted_dog):
    return shutil.copytree(painted_dog.study, tmp_path / "study")


def test_users_text_stays_text_in_page_figures_csv_and_workbook(tmp_path, drawing):
    rows = [[animal, group, *"PED"] for animal, group in zip(HOSTILE, ["+x", "<i>&"] * 3, strict=False)]
    pd.DataFrame(rows, columns=["animal", "group", "-2", "-1", "1"]).to_csv(tmp_path / "s.csv", index=False)
    study = tmp_path / "study"
    api.cycles(tmp_path / "s.csv", study, control="+x", periods=["=<u>=-2..1"])
    assert not re.search("<(script|i|u)>", page_of(study)) and "&lt;script&gt;" in page_of(study)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.csv", "study"]
    assert "=1+1" in ElementTree.parse(study / "figures" / "traces" / "animals.svg").getroot().itertext()
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in study.rglob("*.svg"))
    book = openpyxl.load_workbook(study / "tables" / "tables.xlsx")
    for path in study.glob("tables/*.csv"):
        cells = pd.read_csv(path, dtype=str, keep_default_na=False)
        assert not any(re.match(r"[=+@]|-\D", cell) for cell in cells.to_numpy().ravel())
        assert (book[path.stem].max_row, book[path.stem].max_column) == (len(cells) + 1, cells.shape[1])
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    assert {"=1+1", "007"} <= {cell.value for cell in book["cycles"]["A"]}
    assert table(study, "days").date.tolist()[:3] == [-2, -1, 1]


def test_the_page_has_its_sections_in_order_and_loads_nothing(study):
    text = page_of(study)
    sections = ["findings", "testis-1", "quality", "review", "methods", "slides", "models"]
    assert [name for name in re.findall(r'<h2 id="([^"]+)"', text) if name != "examples"] == sections
    for link in re.findall(r'(?:src|href)="([^"]*)"', text):
        assert link.startswith("data:") or f'id="{link[1:]}"' in text
    assert "not been checked against a pathologist" in text and "dog stages I-VIII" in text


def test_a_sheet_describes_a_finished_study_without_its_images(study, tmp_path):
    (tmp_path / "s.csv").write_text(
        "file,animal,group,side,Body weight,stage\nslide,D1,high,left,9.5,adult\n"
    )
    gonadia("report", study, "--sheet", tmp_path / "s.csv")
    columns = ["animal", "group", "side", "body_weight", "sheet_stage"]
    for name in ("tubules", "stage_frequencies", "cell_counts"):
        assert table(study, name)[columns].drop_duplicates().to_numpy().tolist() == [
            ["D1", "high", "left", 9.5, "adult"]
        ]
    (tmp_path / "s.csv").write_text("animal,group\nD1,low\n")
    assert set(api.report(study, sheet=tmp_path / "s.csv").tables["tubules"].group) == {"low"}


def test_cells_are_read_only_for_a_slide_whose_files_are_out_of_date(study, monkeypatch):
    (parquet,) = study.glob("tables/cells/*")
    content = parquet.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Study, "cells", None)
        gonadia("report", study)
    parquet.unlink()
    gonadia("report", study)
    assert parquet.read_bytes() == content


def test_sixteen_slides_of_detailed_pictures_stay_under_20_mb_and_are_compared_by_animal(study, tmp_path):
    noise = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (1400, 1400, 3), np.uint8)).save(noise, "JPEG")
    with open_study(study) as opened:
        (entry,) = opened.inputs()
        calls = opened.tubules(entry)
        for n in range(1, 17):
            copy = type(entry)(
                **vars(entry)
                | {
                    "id": n,
                    "sha256": f"{n:064}",
                    "pixels": f"{n:064}",
                    "file": f"{n}.tif",
                    "name": str(n),
                    "path": tmp_path / f"{n}.tif",
                }
            )
            opened.save(copy, calls, opened.cells(entry).to_parquet(), noise.getvalue())
        opened.db.execute("DELETE FROM published")
    rows = [f"{n},dog{(n - 1) // 2},{'control' if n < 9 else 'dosed'}" for n in range(1, 17)]
    (tmp_path / "s.csv").write_text("\n".join(["file,animal,group", *rows]))
    comparisons = api.report(study, sheet=tmp_path / "s.csv", control="control").tables["comparisons"]
    assert page_of(study).count('alt="Stage map') == 16 and (study / "report.html").stat().st_size < 20e6
    assert set(comparisons.n_animals) == {4} and not comparisons.finding.any()


def test_a_duct_is_not_explained_as_a_choice_of_stages(study):
    with open_study(study) as opened:
        opened.db.execute("UPDATE tubules SET flags = json_array('duct-or-vessel')")
        opened.db.execute("DELETE FROM published")
    api.report(study)
    assert "A duct of the epididymis" in page_of(study) and "Either of two stages" not in page_of(study)
