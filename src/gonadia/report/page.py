"""`report.html`: one page that needs no other file."""

import base64
import io
import math
from collections.abc import Iterator
from functools import partial

from PIL import Image

from gonadia import __version__
from gonadia.analysis import ALPHA
from gonadia.analysis.cell_ratios import MIN_SERTOLI_NUCLEI
from gonadia.analysis.comparisons import KEY_SHARE, MIN_ANIMALS
from gonadia.analysis.plan import unknown_primaries
from gonadia.analysis.sheet_numbers import spoilt_columns
from gonadia.corrections.findings import GRADES
from gonadia.drawing.colours import colours_for
from gonadia.models.card import Card
from gonadia.outputs.results import Results, Tables
from gonadia.paths import REPORT
from gonadia.report.cycle_section import cycle_section
from gonadia.report.figures import Figures
from gonadia.report.findings import arrests, findings
from gonadia.report.group_section import group_section
from gonadia.report.quality_section import quality_section, smear_pictures
from gonadia.report.record_notes import held_back_note
from gonadia.report.review_section import review_section
from gonadia.report.templating import render
from gonadia.report.testis_section import testis_section
from gonadia.report.wording import listed
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.design import rules_of
from gonadia.study.store import Study
from gonadia.testis.protocol import TYPE_NAMES

PICTURE_BYTES = 12_000_000  # of all pictures together; in the page they take a third more


def write_report(study: Study, results: Results) -> None:
    runs, inputs, figures = {run["id"]: run for run in study.runs()}, study.inputs(), Figures(study)
    used = [runs[number] for number in sorted({entry.run for entry in inputs})]
    tables, plan = results.tables, results.plan
    members = plan.design(plan.groups)[0] if any(plan.groups.values()) else {}
    smears = smear_pictures(study, inputs, tables["smears"]) if len(tables.get("smears", ())) else None
    testes = [testis_section(study, results, pool, figures) for pool in results.pools]
    pictures = len(smears["examples"]) + len(smears["doubtful"]) if smears else 0
    pictures += sum(bool(s["picture"]) + len(s["galleries"]) for testis in testes for s in testis["slides"])
    pictures += sum(len(testis["tubule_figures"] + testis["candidate_figures"]) for testis in testes)
    cards = (Card(**run["card"]) for run in used)
    page = render(
        "report.html",
        title=study.folder.resolve().name,
        version=__version__,
        n_simulated=len(study.simulated_inputs()),
        n_inputs=len(inputs),
        plan=plan,
        group_sizes={group: len(animals) for group, animals in members.items()},
        ungrouped=[animal for animal, group in plan.groups.items() if not group],
        lapsed=list(_not_compared(study, results)),
        held_back=held_back_note(tables),
        arrests=arrests(tables),
        findings=findings(tables),
        compared=group_section(tables, figures, plan) if "comparisons" in tables else None,
        cycles=cycle_section(tables, figures, plan) if "cycles" in tables else None,
        smears=smears,
        testes=testes,
        quality=quality_section(study, inputs, tables),
        review=review_section(tables),
        rules=rules_of(study),
        periods=study.setting("periods", []),
        models=list({card.model_dump_json(): card for card in cards}.values()),
        runs=list({(r["job"], r["version"], str(r["settings"]), str(r["card"])): r for r in used}.values()),
        cell_colours=colours_for(CELL_TYPES),
        type_names=TYPE_NAMES,
        grades=GRADES,
        alpha=ALPHA,
        key_share=KEY_SHARE,
        min_animals=MIN_ANIMALS,
        min_sertoli_nuclei=MIN_SERTOLI_NUCLEI,
        embedded=partial(_embedded, most_bytes=PICTURE_BYTES // max(pictures, 1)),
    )
    figures.remove_others()
    with study.writing(REPORT) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def about(study: Study, tables: Tables) -> dict[str, str]:
    """What a reader of the tables alone must know."""
    facts = {"gonadia": __version__}
    if study.simulated_inputs():
        facts["images"] = "simulated"
    facts |= {f"scheme of {e.job}": e.scheme for e in study.slides()}
    cards = (run["card"] for run in study.runs())
    facts |= {card["name"]: card["caution"] for card in cards if card.get("caution")}
    if "cycles" in tables:
        facts["cycle rules"] = rules_of(study).model_dump_json()
    if "comparisons" in tables:
        facts["p_adjusted"] = "Holm's method, over the groups of that endpoint"
        facts["p_primary"] = "Holm's method, over a job's primary endpoints; it decides a statistical finding"
        facts["guarded t-test"] = "A t-test with a least SD; p_welch and p_paired_t are the plain ones"
    return facts


def _not_compared(study: Study, results: Results) -> Iterator[str]:
    """What the study was told to compare, and cannot."""
    plan = results.plan
    if (control := study.setting("control")) and not plan.control:
        yield f"No animal is in the control group {control} any more, so no groups are compared."
    if (baseline := study.setting("baseline")) and not plan.baseline:
        yield f"There is no period {baseline} any more, so no animal is compared with its baseline."
    if plan.primary and (names := unknown_primaries(results.endpoints, plan)):
        yield f"Named as primary, but no endpoint of this study any more: {'; '.join(names)}."
    for pool in results.pools if plan.control else ():
        for name, texts in spoilt_columns(pool.sheet).items():
            cause = listed(dict.fromkeys(texts), separator="; ")
            yield f"The sheet's column {name} is not compared. These differ from its other numbers: {cause}."


def _embedded(picture: bytes, most_bytes: int) -> str:
    """A JPEG or PNG as a JPEG within the page. The more pictures a page has, the smaller each is."""
    image, zoom = Image.open(io.BytesIO(picture)), 1.0
    while len(picture) > most_bytes or picture.startswith(b"\x89PNG"):
        smaller, jpeg = image.convert("RGB"), io.BytesIO()
        smaller.thumbnail((max(image.size) * zoom,) * 2, Image.Resampling.BILINEAR)
        smaller.save(jpeg, "JPEG", quality=78)
        picture = jpeg.getvalue()
        zoom *= 0.95 * math.sqrt(most_bytes / len(picture))
    return "data:image/jpeg;base64," + base64.b64encode(picture).decode()
