"""The rows that smears and tubules have in the tables."""

from gonadia.study.database import Row
from gonadia.study.records import SmearInput, SmearRecord, StageCall, TubuleRecord
from gonadia.testis.epithelium import EPITHELIUM_MEASURES
from gonadia.testis.protocol import SERTOLI

DAY_DECISION = "day_decision"  # a column that only the days need
TUBULE_MEASURES = [
    *("condition", "most_advanced", "excluded", "touches_edge", "x_px", "y_px", "area_um2", "diameter_um"),
    *EPITHELIUM_MEASURES,
]


def smear_row(call: SmearRecord) -> Row:
    total = sum(call.counts.values())
    shares = {f"pct_{name}": ratio(100 * n, total) for name, n in call.counts.items()}
    is_doubtful = call.model_stage == SmearInput.no_stage or bool(call.flags)
    review = {"needs_review": is_doubtful and not call.reviewed, DAY_DECISION: call.day_decision}
    return _stage_columns(call) | call.counts | shares | review


def tubule_row(call: TubuleRecord, um_per_px: float) -> Row:
    # There is nothing to review in a profile that is excluded, or too coarse to show nuclei.
    is_doubtful = bool(call.flags and call.counts) and not call.excluded
    return (
        _stage_columns(call)
        | {name: getattr(call, name) for name in ("tubule", "profile", *TUBULE_MEASURES)}
        | ({"most_advanced": SERTOLI} if call.condition == "sertoli-only" else {})  # a person may say so
        | {"membrane_um": None if call.membrane is None else round(call.membrane.length * um_per_px, 1)}
        | {f"n_{name}": n for name, n in call.counts.items()}
        | {"needs_review": is_doubtful and not call.reviewed}
    )


def ratio(amount: float, per: float, decimals: int = 3) -> float | None:
    return round(float(amount / per), decimals) if per else None


def _stage_columns(call: StageCall) -> Row:
    probabilities = {f"p_{stage}": round(p, 4) for stage, p in call.probabilities.items()}
    return probabilities | {
        "stage": call.stage,
        "model_stage": call.model_stage,
        "confidence": max(probabilities.values(), default=None),
        "flags": ";".join(call.flags),
        "reviewed": call.reviewed,
    }
