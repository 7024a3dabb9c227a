"""Work that the tests share, so that the suite does it once. `conftest` imports this before anything else.

Simulated images and the maps of networks are stored in a folder, under a checksum of all that decides them.
The folder lasts for one run. Set `GONADIA_TEST_STORE` to a folder of your own to keep them between runs.
"""

import hashlib
import os
import pickle
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import lru_cache, wraps
from importlib import import_module
from pathlib import Path

import gonadia

PREFIX = "gonadia-tests-"
MOST_BYTES = 1_500_000_000  # in the folder of one run

# The test processes already fill two cores, and further threads would only spin.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(name, "1")

# The first process makes the folder, and the workers that it starts inherit its name.
if "GONADIA_TEST_STORE" not in os.environ:
    SCRATCH = tempfile.TemporaryDirectory(prefix=PREFIX)
    os.environ["GONADIA_TEST_STORE"] = SCRATCH.name
STORE = Path(os.environ["GONADIA_TEST_STORE"])
STORE.mkdir(parents=True, exist_ok=True)

# Without cached bytecode, each command that a test starts would first compile pandas and SciPy.
if sys.dont_write_bytecode:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ.setdefault("PYTHONPYCACHEPREFIX", str(STORE / "bytecode"))


def stored(key, make):
    """What `make()` returned the first time that this key was asked for. Each caller gets its own copy."""
    import joblib

    path = STORE / f"{joblib.hash(key, 'sha1')}.pickle"
    try:
        os.utime(path)
        content = path.read_bytes()
    except OSError:
        content, partial = pickle.dumps(make(), protocol=5), STORE / uuid.uuid4().hex
        partial.write_bytes(content)
        with suppress(PermissionError):  # on Windows, if another worker is reading the same result
            partial.replace(path)
    return pickle.loads(content)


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
        if options is not None or list(inputs) != ["pixels"] or not session._model_bytes:
            return real_run(session, names, inputs, options)
        key = onnxruntime.__version__, digest(session._model_bytes), names, inputs["pixels"]
        return stored(key, lambda: real_run(session, names, inputs))

    onnxruntime.InferenceSession.run = run


def share(function, packages):
    """Run a function once for the same arguments, and again after any change to the source of `packages`."""
    module, _, name = function.rpartition(".")
    module = import_module(f"gonadia.{module}")
    real, root = getattr(module, name), Path(gonadia.__file__).parent
    paths = sorted(path for package in packages for path in (root / package).rglob("*.*"))
    source = hashlib.sha1(b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".toml")))

    @wraps(real)
    def once(*arguments, **options):
        return stored((source.hexdigest(), name, arguments, options), lambda: real(*arguments, **options))

    setattr(module, name, once)


share_network_runs()
share("simulate.smear.simulate_smear", ["simulate"])
share("simulate.lavage.simulate_lavage", ["simulate"])
share("simulate.section.simulate_section", ["simulate"])
share("simulate.stains.render_dapi", ["simulate"])
share("simulate.stains.render_he", ["simulate"])
share("smear.cells.find_cells", ["smear", "models"])
