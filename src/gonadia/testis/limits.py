"""The numbers by which a tubule is judged, each with its reason. A protocol may change them in `[limits]`.

They are facts about tissue. What depends on a network's scores is fitted, and is in its model's card.
"""

from pydantic import BaseModel


class Limits(BaseModel, frozen=True, extra="forbid"):
    # Ducts. Both they and tubules come in regions.
    others_in_a_tubule: float = 0.35  # per Sertoli cell or spermatocyte; only a thick wall has this many
    neighbours_within_um: float = 100  # the widest stroma between the coils of the epididymis
    ducts_in_a_testis: float = 0.15  # share of the neighbours; fewer speak for a tubule
    neighbours_say: float = 4  # in log odds; they decide a doubtful outline, and never a sure one

    # Profiles that cannot be judged.
    least_diameter_um: float = 80  # a narrower profile does not reach the inner layers
    least_cut_diameter_um: float = 120  # with less than half this in view, they lie past the image's edge
    least_cut_area_um2: float = 8000  # a quarter of a tubule; less has too few cells for a steady stage
    grazing_share: float = 0.7  # of the slide's usual diameter, for a profile without a lumen
    least_nuclei: int = 5  # Sertoli and germ cells; fewer may all be false
    least_nuclei_per_100um: float = 1  # of membrane; a cleft under the capsule is no depleted tubule

    # Defects. Each pair is the amount that flags a profile, and the amount that excludes it.
    torn_um: tuple[float, float] = (25, 90)  # of outline without its basal layer; chance leaves less
    folded_share: tuple[float, float] = (0.2, 0.4)  # of the nuclei
    blurred_share: tuple[float, float] = (0.3, 0.7)
    fold_density: float = 1.7  # times the slide's usual amount of stain; two layers have twice as much
    soft_share: float = 0.78  # of the slide's usual sharpness, below which missing nuclei may be out of focus

    # Stages.
    least_germ_cells: int = 30  # the mix of fewer is chance
    arrested_below: float = 0.1  # share of spermatids among the germ cells; a sound tubule has over half
    least_spermatids: float = 0.2  # the same share, for a stage; fewer may all be cytoplasm
    layer_share: float = 0.04  # of the germ cells, from which a type is present; fewer may all be mistyped
    layer_cells: int = 3  # the same, in a small tubule
    basal_um: float = 9  # the depth of the first layer, for `basal_from_um2`
    rival_from: float = 0.15  # probability from which the other of two `hard_to_tell` stages stays possible
    least_heads: int = 10  # with fewer, it always does

    # Heads at the base, from which a tubule is flagged after their release. A sound one has a few.
    retained_heads: int = 8
    retained_heads_per_100um: float = 1  # of membrane, for a long profile

    # A long profile is split where it passes into another stage.
    least_part_um: float = 150  # along it; a shorter part is an oblique end
    least_part_nuclei: int = 80
    most_shared: float = 0.45  # probability that the two parts give to the same stages
