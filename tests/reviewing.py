"""What the tests of corrections and of the review app share."""

import shutil
from contextlib import contextmanager

from gonadia.study.corrections import record
from gonadia.study.relink import relink_images
from gonadia.study.store import open_study


def copy_of(analysed, folder):
    """A study that a test may change, with its own copy of the slide."""
    copy = shutil.copytree(analysed.study.parent, folder / "copy")
    with open_study(copy / "study") as study:
        relink_images(study, copy / "slide.tif")
    return copy / "study"


@contextmanager
def correcting(folder, **signature):
    """Yield a step, and the study's first input."""
    with open_study(folder) as study, record(study, **{"who": "Ann"} | signature) as step:
        yield step, study.inputs()[0]


def read(folder, reader):
    with open_study(folder) as study:
        return reader(study, study.inputs()[0])
