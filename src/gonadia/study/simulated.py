"""Tell the images that gonadia drew from those of a laboratory."""

from gonadia.study.store import Input, Study

SIMULATED = "simulated"  # their folder within the study


def simulated_inputs(study: Study) -> list[Input]:
    written = set(study.outputs.written())
    return [
        entry
        for entry in study.inputs()
        if entry.path.parent.name == SIMULATED and f"{SIMULATED}/{entry.path.name}" in written
    ]
