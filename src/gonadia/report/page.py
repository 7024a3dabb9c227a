"""`report.html`: one page that needs no other file."""

import base64
import io
import math
from collections import Counter
from functools import partial

from PIL import Image

from gonadia import __version__
from gonadia.analysis import ALPHA
from gonadia.analysis.comparisons import MIN_ANIMALS
from gonadia.drawing.colours import colours_for
from gonadia.models.card import Card
from gonadia.outputs.slide_exports import SlideExport
from gonadia.outputs.tables import Tables
from gonadia.paths import REPORT
from gonadia.report.cycle_section import cycle_section
from gonadia.report.figures import Figures
from gonadia.report.findings import findings
from gonadia.report.group_section import group_section
from gonadia.report.quality_section import GLOSSARY, quality_section, review_section, smear_pictures
from gonadia.report.templating import render
from gonadia.report.testis_section import testis_sections
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.animals import animal_groups, natural
from gonadia.study.design import control_of, rules_of
from gonadia.study.simulated import simulated_inputs
from gonadia.study.store import Study

PICTURE_BYTES = 12_000_000  # of all pictures together; in the page they take a third more


def write_report(study: Study, tables: Tables, slides: list[SlideExport]) -> None:
    runs, inputs, figures = {run["id"]: run for run in study.runs()}, study.inputs(), Figures()
    used = [runs[number] for number in sorted({entry.run for entry in inputs})]
    animals = animal_groups(study)
    control = control_of(study, animals.values()) or study.setting("control")
    sizes = Counter(group for group in animals.values() if group)
    order = sorted(sizes, key=lambda group: (group != control, natural(group)))
    smears = smear_pictures(study, inputs, tables["smears"]) if len(tables.get("smears", ())) else None
    testes = testis_sections(study, tables, slides, figures, order)
    pictures = len(smears["examples"]) + len(smears["doubtful"]) if smears else 0
    pictures += sum(bool(s["picture"]) + len(s["galleries"]) for testis in testes for s in testis["slides"])
    cards = (Card(**run["card"]) for run in used)
    page = render(
        "report.html",
        title=study.folder.resolve().name,
        version=__version__,
        n_simulated=len(simulated_inputs(study)),
        n_inputs=len(inputs),
        n_animals=len(animals),
        group_sizes={group: sizes[group] for group in order},
        ungrouped=[animal for animal, group in animals.items() if not group],
        control=control,
        findings=findings(tables),
        compared=group_section(tables, figures) if "comparisons" in tables else None,
        cycles=cycle_section(tables, figures, order) if "cycles" in tables else None,
        smears=smears,
        testes=testes,
        quality=quality_section(study, inputs, tables),
        review=review_section(tables),
        rules=rules_of(study),
        periods=study.setting("periods", []),
        models=list({card.model_dump_json(): card for card in cards}.values()),
        runs=list({(r["job"], r["version"], str(r["settings"]), str(r["card"])): r for r in used}.values()),
        cell_colours=colours_for(CELL_TYPES),
        type_names=GLOSSARY["type"],
        alpha=ALPHA,
        min_animals=MIN_ANIMALS,
        embedded=partial(_embedded, most_bytes=PICTURE_BYTES // max(pictures, 1)),
    )
    figures.write(study)
    with study.writing(REPORT) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def about(study: Study, tables: Tables) -> dict[str, str]:
    """What a reader of the tables alone must know."""
    facts = {"gonadia": __version__}
    if simulated_inputs(study):
        facts["images"] = "simulated"
    facts |= {f"scheme of {e.job}": e.scheme for e in study.slides()}
    facts |= {
        run["card"]["name"]: run["card"]["caution"] for run in study.runs() if run["card"].get("caution")
    }
    if "cycles" in tables:
        facts["cycle rules"] = rules_of(study).model_dump_json()
    if "comparisons" in tables:
        facts["p_adjusted"] = "Holm's method, over all comparisons without a note"
    return facts


def _embedded(jpeg: bytes, most_bytes: int) -> str:
    """The more pictures a page has, the smaller each is."""
    while len(jpeg) > most_bytes:
        zoom, smaller = min(1, 1.1 * math.sqrt(most_bytes / len(jpeg))) * 0.95, io.BytesIO()
        with Image.open(io.BytesIO(jpeg)) as image:
            image.thumbnail((max(image.size) * zoom,) * 2)
            image.save(smaller, "JPEG", quality=72)
        jpeg = smaller.getvalue()
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
