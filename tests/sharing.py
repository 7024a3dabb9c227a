"""Work that the tests share, so that the suite does it once. `conftest` imports this before anything else.

Simulated images and the maps of networks are stored in a folder, under a checksum of all that decides them.
The folder lasts for one run. Set `GONADIA_TEST_STORE` to a folder of your own to keep them between runs.
"""

import hashlib
import os
import pickle
import tempfile
import uuid
from contextlib import suppress
from functools import lru_cache, wraps
from importlib import import_module
from pathlib import Path

import gonadia  # noqa: F401  it turns off the telemetry of ONNX Runtime, which is imported below

PREFIX = "gonadia-tests-"
MOST_BYTES = 1_500_000_000  # in the folder of one run
SMALL_BYTES = 10_000  # a smaller network runs faster than its maps are read

# The test processes already fill two cores, and further threads would only spin.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(name, "1")

# The first process makes the folder, and the workers that it starts inherit its name.
if "GONADIA_TEST_STORE" not in os.environ:
    SCRATCH = tempfile.TemporaryDirectory(prefix=PREFIX)
    os.environ["GONADIA_TEST_STORE"] = SCRATCH.name
STORE = Path(os.environ["GONADIA_TEST_STORE"])
STORE.mkdir(parents=True, exist_ok=True)


def stored(key, make):
    """What `make()` returned the first time that this key was asked for. Each caller gets its own copy."""
    import joblib

    path = STORE / f"{joblib.hash(key, 'sha1')}.pickle"
    try:
        os.utime(path)
        with path.open("rb") as file:
            return pickle.load(file)
    except OSError:
        made, partial = make(), STORE / uuid.uuid4().hex
    with partial.open("wb") as file:
        pickle.dump(made, file, protocol=5)
    with suppress(PermissionError):  # on Windows, if another worker is reading the same result
        partial.replace(path)
    return made


def trim_store():
    """Keep the folder of one run small, by deleting what was used longest ago."""
    if STORE.name.startswith(PREFIX):
        with suppress(OSError):  # another worker is at it too
            files = [(path.stat(), path) for path in STORE.glob("*.pickle")]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                if (total := total + status.st_size) > MOST_BYTES:
                    path.unlink()


def share_network_runs():
    """Many tests give one network the same pixels. It runs only the first time."""
    import onnxruntime

    real_run = onnxruntime.InferenceSession.run
    digest = lru_cache(16)(lambda network: hashlib.sha1(network).hexdigest())

    def run(session, names, inputs, options=None):
        is_small = len(session._model_bytes or b"") < SMALL_BYTES
        if is_small or options is not None or list(inputs) != ["pixels"]:
            return real_run(session, names, inputs, options)
        key = onnxruntime.__version__, digest(session._model_bytes), names, inputs["pixels"]
        return stored(key, lambda: real_run(session, names, inputs))

    onnxruntime.InferenceSession.run = run


def share(function):
    """Run a function of `gonadia.simulate` once for the same arguments, and again if that package changes."""
    module, _, name = function.partition(".")
    module = import_module(f"gonadia.simulate.{module}")
    real, paths = getattr(module, name), sorted(Path(module.__file__).parent.rglob("*.*"))
    source = hashlib.sha1(b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".toml")))

    @wraps(real)
    def once(*arguments, **options):
        # The first caller gets an unpickled copy too, so that a section has one checksum when it is rendered.
        key = source.hexdigest(), name, arguments, options
        return stored(key, lambda: pickle.loads(pickle.dumps(real(*arguments, **options), protocol=5)))

    setattr(module, name, once)


share_network_runs()
share("smear.simulate_smear")
share("section.simulate_section")
share("stains.render_dapi")
share("stains.render_he")
