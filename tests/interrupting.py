"""Run a command again and again, stopping it at random moments: python interrupting.py HOW COUNT ARGS...

Each of COUNT studies, `0`, `1` and so on, is stopped twice: in a first run, and in the run that follows it.
The study `whole` is never stopped. A moment is a number of calls within gonadia, so a seed repeats it.
Images are analysed only once, for `whole`, so that the moments fall where the study is written.
"""

import os
import random
import resource
import signal
import sys
from pathlib import Path

from stand_ins import blank_figure

import gonadia
from gonadia.cli.app import app
from gonadia.pipeline import batch
from gonadia.report import figures

STOPS = {
    "ctrl-c": lambda: signal.raise_signal(signal.SIGINT),
    "kill": lambda: signal.raise_signal(signal.SIGKILL),
    "full-disk": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
}
PACKAGE = str(Path(gonadia.__file__).parent)
STORING = tuple(
    f"{PACKAGE}/{module}.py"
    for module in (
        "paths",
        "pipeline/batch",
        "study/database",
        "study/store",
        "study/written_files",
    )
)


def run(arguments, study, moment=None, stop=None):
    """Return the exit status, and how many moments there were."""
    count = 0

    def watch(frame, event, _):
        nonlocal count
        if event.startswith("c_") and frame.f_code.co_filename in STORING and (count := count + 1) == moment:
            sys.setprofile(None)
            stop()

    sys.setprofile(watch)
    try:
        app([*arguments, "--workers", "1", "--out", study])
    except SystemExit as stopped:
        return stopped.code, count
    finally:
        sys.setprofile(None)


def main(how, count, *arguments):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    figures.render_chart = blank_figure
    analyse, results = batch.analyse, {}
    batch.analyse = lambda source, *rest: (
        results.get(source) or results.setdefault(source, analyse(source, *rest))
    )
    rng, (_, moments) = random.Random(how), run(arguments, "whole")
    for study in range(int(count)):
        for _ in range(2):
            moment = rng.randrange(1, moments)  # here, since a child cannot advance its parent's generator
            if not (child := os.fork()):
                os._exit(run(arguments, str(study), moment, STOPS[how])[0])
            print("status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
