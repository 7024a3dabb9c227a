"""Fit the classifier that stages a tubule, on what the networks find in simulated sections."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from gonadia.images.array import ArrayImage
from gonadia.models.classifier import StageClassifier
from gonadia.models.network import Network
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes.classifiers import fit_classifier
from gonadia.simulate.section import simulate_section
from gonadia.testis.features import tubule_features
from gonadia.testis.nuclei import Nuclei, find_nuclei
from gonadia.testis.protocol import Protocol, load_protocol
from gonadia.testis.slide import Tiling, survey
from gonadia.testis.staging import MIN_GERM_CELLS
from gonadia.testis.tubules import Tubule
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.run import Run

Example = tuple[str, Nuclei]
VARIANTS = 12


def simulated_examples(run: Run, recipe: NetworkSpec, network: Network) -> list[Example]:
    """The true stage of each tubule and the nuclei found in it, with pixel sizes that are some 10% off."""
    protocol, tiling = load_protocol(recipe.name), Tiling()

    def look(index: int) -> list[Example]:
        seed = run.seed * 10_000 + 3000 + index
        stage = list(protocol.stages)[index % len(protocol.stages)]
        section = simulate_section(recipe.species, seed, (400, 400), stages=[stage])
        pixels = recipe.render(section, recipe.cell_um_per_px, seed).pixels
        error = float(np.random.default_rng(seed).lognormal(0, 0.08))
        image = ArrayImage(pixels, recipe.cell_um_per_px * error)
        slide = survey(image, protocol, recipe.tubule_um_per_px, None, None, tiling)
        outlines = shapely.transform([tubule.outline for tubule in section.tubules], lambda xy: xy * error)
        tubules = [Tubule(outline, outline.exterior) for outline in outlines]
        nuclei = find_nuclei(slide, tubules, network, recipe.cell_um_per_px, tiling)
        return [(stage, own) for own in nuclei.by_tubule(len(tubules)) if len(own) >= 3 * MIN_GERM_CELLS]

    sections = range(run.scaled(36) * len(protocol.stages))
    return [example for part in ordered_map(look, sections, core_count()) for example in part]


def fit_tubule_stage(examples: list[Example], protocol: Protocol, seed: int) -> StageClassifier:
    rng = np.random.default_rng(seed)
    rows = [
        (stage, tubule_features(v, protocol), 0.5 if v is own else 1 / VARIANTS)
        for stage, own in examples
        for v in (own, *_variants(rng, own, protocol))
    ]
    stages, features, weights = zip(*rows, strict=True)
    return fit_classifier(
        pd.DataFrame(features), pd.Series(stages), list(protocol.stages), 10, np.array(weights)
    )


def _variants(rng: np.random.Generator, nuclei: Nuclei, protocol: Protocol) -> Iterator[Nuclei]:
    """Tissue is harder than simulation: cut the tubule, lose or thin out cell types, and confuse others."""
    n_types = len(protocol.types)
    for _ in range(VARIANTS):
        kept = np.minimum(1, rng.lognormal(-0.2, 0.35, n_types))
        if rng.random() < 0.2:
            kept[protocol.types.index(rng.choice(protocol.germ_types))] = rng.uniform(0, 0.2)
        elif rng.random() < 0.2:  # an arrest: a type and all that follow it are gone
            first = protocol.types.index(rng.choice(protocol.spermatids))
            kept[first : protocol.types.index(protocol.germ_types[-1]) + 1] = 0
        elif rng.random() < 0.15:  # the commonest loss
            kept[protocol.types.index(protocol.heads)] = rng.uniform(0, 0.1)
        along = nuclei.xy_um @ rng.normal(0, 1, 2)
        keep = along <= np.quantile(along, min(1, rng.uniform(0.4, 1.6)))
        part = nuclei[keep & (rng.random(len(keep)) < kept[nuclei.probabilities.argmax(axis=1)])]
        bias = rng.lognormal(0, 1.0, n_types)
        blurred = (part.probabilities + 1e-4) ** rng.uniform(0.4, 1) * bias
        mistaken = rng.random(len(blurred)) < rng.uniform(0, 0.15)
        blurred[mistaken] = rng.dirichlet(np.full(n_types, 0.1), mistaken.sum()) + 1e-6
        yield replace(part, probabilities=blurred / blurred.sum(axis=1, keepdims=True))
