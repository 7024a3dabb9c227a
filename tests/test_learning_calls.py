"""How the functions that train and evaluate take their arguments."""

import inspect

import pytest

from gonadia import api

SHARED = {"model", "classes", "images", "sheet", "pattern", "workers", "say"}


@pytest.mark.parametrize(
    ("name", "foreign"), [("train_smear", "um_per_px"), ("train_testis", "stages"), ("evaluate", "patern")]
)
def test_the_keywords_are_in_the_signature_and_any_other_is_refused_by_name(name, foreign):
    function = getattr(api, name)
    assert inspect.signature(function).parameters.keys() >= SHARED
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument '{foreign}'"):
        function("labels", "out", **{foreign: 1})
