"""A correction belongs to a picture, whichever of its files was analysed."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from conftest import gonadia, save_smear, table, unpacked
from reviewing import correcting

from gonadia import api

pytestmark = pytest.mark.no_report


def test_a_correction_holds_each_time_that_its_photograph_is_compressed_again(tmp_path):
    path, study = save_smear(tmp_path / "a.jpg", quality=98), tmp_path / "study"
    gonadia("smear", path, "--out", study)
    with correcting(study) as (step, entry):
        step.set_smear_stage(entry, "proestrus")
    for quality in (90, 80):
        gonadia("smear", save_smear(path, quality=quality), "--out", study)
        assert table(study, "smears").stage.tolist() == ["proestrus"]


@pytest.mark.parametrize("number", [2, 3])
@pytest.mark.parametrize("is_same_picture", [True, False])
def test_an_older_studys_corrections_of_an_earlier_file_hold_only_for_the_same_picture(
    tmp_path, number, is_same_picture
):
    """Those formats noted the cells or tubules near each correction."""
    study = unpacked(number, tmp_path)
    before = api.audit_trail(study)
    with closing(sqlite3.connect(study / "study.db")) as database, database:
        name = "corrections_stay_as_written"
        (trigger,) = database.execute("SELECT sql FROM sqlite_master WHERE name = ?", [name]).fetchone()
        database.execute(f"DROP TRIGGER {name}")
        for row, text in database.execute("SELECT id, anchor FROM corrections").fetchall():
            anchor = json.loads(text)
            anchor["landmarks"] = np.add(anchor["landmarks"], 1 if is_same_picture else 5000).tolist()
            change = "UPDATE corrections SET sha256 = 'earlier', run = -run, anchor = ? WHERE id = ?"
            database.execute(change, (json.dumps(anchor), row))
        database.execute(trigger)
    after, stood = api.audit_trail(study), (before.status == "applied") & before.undoes.isna()
    assert {"smear", "tubule"} <= {name.split()[0] for name in before.object[stood]}
    assert set(after.status[stood]) == {"applied" if is_same_picture else "unmatched"}
