"""Read older model folders as if they were of the current format. The folder itself is never changed."""

from typing import Any

from gonadia.models.card import FORMAT

# Until format 3, every testis model was read with these thresholds. They are listed by the pixel size of its
# nucleus network, which tells DAPI from bright field.
_THRESHOLDS_OF_FORMAT_2 = {
    0.32: {"min_score": 0.55, "sure_score": 0, "min_core": 0.8, "sharp": 0.28},
    0.4: {"min_score": 0.45, "sure_score": 0.65, "min_core": 0.8, "sharp": 0.28},
}


def migrated_card(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format"] < 3 and fields["task"] == "testis":
        fields = fields | {"thresholds": _THRESHOLDS_OF_FORMAT_2[fields["um_per_px"]["nuclei"]]}
    elif (thresholds := fields.get("thresholds", {})).get("drops_faint"):
        # A rule dropped this network's faint peaks. A score of 0.5 leaves as many nuclei in real tiles.
        fields = fields | {"thresholds": thresholds | {"min_score": max(thresholds["min_score"], 0.5)}}
    return fields | {"format": FORMAT}
