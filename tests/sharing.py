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
from functools import lru_cache, wraps
from importlib import import_module
from importlib.resources import files
from pathlib import Path

SIMULATIONS = {
    "lavage": ["simulate_lavage"],
    "section": ["simulate_section"],
    "smear": ["simulate_smear"],
    "stains": ["render_dapi", "render_he"],
}

# Two test processes already fill two cores, and further threads would only spin.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The first process makes the folder, and the workers that it starts inherit its name.
SCRATCH = tempfile.TemporaryDirectory(prefix="gonadia-tests-")
STORE = Path(os.environ.setdefault("GONADIA_TEST_STORE", SCRATCH.name))
STORE.mkdir(parents=True, exist_ok=True)

# Without cached bytecode, each command that a test starts would first compile pandas and SciPy.
if sys.dont_write_bytecode:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ.setdefault("PYTHONPYCACHEPREFIX", str(STORE / "bytecode"))


def stored(key, make):
    """What `make()` returned the first time that this key was asked for. Each caller gets its own copy."""
    import joblib

    path = STORE / joblib.hash(key, "sha1")
    if not path.exists():
        partial = STORE / uuid.uuid4().hex
        partial.write_bytes(pickle.dumps(make(), protocol=5))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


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


def share_simulations():
    """Each image is simulated once. A change to any file of the simulator makes all of them again."""
    paths = sorted(Path(str(files("gonadia.simulate"))).rglob("*.*"))
    source = b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".toml"))
    version = hashlib.sha1(source).hexdigest()

    def shared(simulate):
        @wraps(simulate)
        def once(*arguments, **options):
            key = version, simulate.__name__, arguments, options
            return stored(key, lambda: simulate(*arguments, **options))

        return once

    for name, functions in SIMULATIONS.items():
        module = import_module(f"gonadia.simulate.{name}")
        for function in functions:
            setattr(module, function, shared(getattr(module, function)))


share_network_runs()
share_simulations()
