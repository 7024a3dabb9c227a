"""Choose between a model's two cell networks: one for sharp, stained smears, and one for the others."""

from gonadia.models.folder import Model
from gonadia.smear.cells import Field, find_cells
from gonadia.smear.photo import Photo
from gonadia.smear.stage import MIN_CELLS, UNSTAINED_BRIGHT, call_by_cells
from gonadia.smear.stager import stager_of

SMALL_PX = 700_000
SURE_SCORE = 0.63  # mean over a field's cells
ENLARGED = 1.25  # a picture that must be enlarged so much is coarse


def find_field(photo: Photo, model: Model) -> Field:
    """The fallback network is asked where the first may have been misled, and holds if it finds why."""
    field, stager = find_cells(photo, model.networks["cells"]), stager_of(model)
    is_a_labs = model.tuning or "quadrants" in model.networks
    if is_a_labs or "fallback" not in model.networks or not stager.fallback:
        return field
    stage, is_unfamiliar = call_by_cells(field, stager).stage, field.foreign > stager.gates.unfamiliar
    # To the first network, the epithelial cells of a coarse picture are leukocytes.
    may_be_coarse = (
        photo.pixels[..., 0].size < SMALL_PX
        and (stage == "diestrus" or _zoom(field, photo) > 0.99)
        and field.foreign <= stager.gates.not_a_smear
    )
    # Pale stains have bright cells too, but the first network is sure of those.
    is_lost = is_unfamiliar or len(field.kinds) < MIN_CELLS
    may_be_unstained = is_lost or (field.bright > UNSTAINED_BRIGHT[0] and field.scores.mean() < SURE_SCORE)
    if not may_be_coarse and not may_be_unstained:
        return field
    second = find_cells(photo, model.networks["fallback"], is_fallback=True)
    if may_be_coarse:
        is_no_diestrus = stage == "diestrus" and call_by_cells(second, stager).stage != stage
        if is_no_diestrus or _zoom(second, photo) > ENLARGED:
            return second
    least_bright = UNSTAINED_BRIGHT[0] if is_lost else sum(UNSTAINED_BRIGHT) / 2
    return second if may_be_unstained and second.bright > least_bright else field


def _zoom(field: Field, photo: Photo) -> float:
    return 4 * field.map_scale / photo.scale
