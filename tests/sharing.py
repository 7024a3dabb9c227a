"""Work that the tests share, so that the suite does it once. `conftest` imports this before anything else."""

import hashlib
import os
import sys
import tempfile
import threading
from functools import lru_cache

KEPT_MAPS_BYTES = 1_000_000_000

# Two test processes already fill two cores, and further threads would only spin.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Without cached bytecode, each command that a test starts would first compile pandas and SciPy.
if sys.dont_write_bytecode:
    BYTECODE = tempfile.TemporaryDirectory(prefix="gonadia-bytecode-")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ.setdefault("PYTHONPYCACHEPREFIX", BYTECODE.name)


def share_network_runs():
    """Many tests give one network the same pixels. Run it the first time, and hand out copies after that."""
    import onnxruntime

    real_run, kept, lock = onnxruntime.InferenceSession.run, {}, threading.Lock()

    @lru_cache(16)
    def digest(network):
        return hashlib.sha1(network).digest()

    def run(session, names, inputs, options=None):
        if options is not None or list(inputs) != ["pixels"] or not session._model_bytes:
            return real_run(session, names, inputs, options)
        pixels = inputs["pixels"]
        key = digest(session._model_bytes), str(names), pixels.shape, hashlib.sha1(pixels.tobytes()).digest()
        maps = kept.get(key) or real_run(session, names, inputs)
        with lock:
            kept.pop(key, None)
            kept[key] = maps  # the one used last is at the end
            while sum(plane.nbytes for planes in kept.values() for plane in planes) > KEPT_MAPS_BYTES:
                del kept[next(iter(kept))]
        return [plane.copy() for plane in maps]

    onnxruntime.InferenceSession.run = run
