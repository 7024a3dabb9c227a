"""Run an ONNX network, and read objects from its maps."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import onnxruntime
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from gonadia.errors import GonadiaError
from gonadia.models.device import CPU, load_cuda, provider_for

Maps = dict[str, np.ndarray]


class Network:
    """An ONNX network. Several threads may call it at once, and each call uses `threads` cores."""

    def __init__(self, onnx: bytes, threads: int = 1, device: str = CPU) -> None:
        self.onnx, self.threads = onnx, threads
        onnxruntime.disable_telemetry_events()
        options, provider = onnxruntime.SessionOptions(), provider_for(device)
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would keep a memory plan for every input size
        options.add_session_config_entry("session.use_env_allocators", "1")
        _create_pool()
        self._session = onnxruntime.InferenceSession(onnx, options, [provider], enable_fallback=False)
        if provider[0] not in self._session.get_providers():  # it has taken the CPU without a word
            raise GonadiaError(f"{provider[0]} is not usable; check the GPU's driver and libraries")
        self.outputs = [output.name for output in self._session.get_outputs()]
        # Not every GPU provider takes calls from several threads.
        self._turn = nullcontext() if provider == provider_for(CPU) else threading.Lock()

    def __call__(self, pixels: np.ndarray) -> Maps:
        """Map (height, width, channels), sides a multiple of 32, to named (channels, rows, columns)."""
        batch = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
        with self._turn:
            outputs = self._session.run(None, {"pixels": batch})
        return {name: output[0] for name, output in zip(self.outputs, outputs, strict=True)}

    def release_memory(self) -> None:
        """Give back the working memory that large inputs have left reserved."""
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        channels = self._session.get_inputs()[0].shape[1]
        with self._turn:
            self._session.run(None, {"pixels": np.zeros((1, channels, 32, 32), np.float32)}, options)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        """Pickle only the network. The process that loads it chooses its own device and threads."""
        return Network, (self.onnx,)


@cache
def _create_pool() -> None:
    """All networks take their working memory from one pool. A pool each would double a slide's peak."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


def on_device(networks: dict[str, Network], device: str) -> dict[str, Network]:
    """Return the networks on `device`, or say why it does not start."""
    if (provider := provider_for(device)) == provider_for(CPU):
        return networks
    advice = load_cuda() if provider[0].startswith("CUDA") else ""
    try:
        moved = {name: Network(network.onnx, network.threads, device) for name, network in networks.items()}
        next(iter(moved.values())).release_memory()  # this runs it once, and some libraries load only then
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise GonadiaError(f"--device {device}: it did not start: {error}.{advice}") from error
    return moved


@dataclass(frozen=True)
class Objects:
    """`xy` counts input pixels from the top left corner. `sizes` is as the network measures them."""

    xy: np.ndarray
    scores: np.ndarray
    kinds: np.ndarray  # (n, kinds) probabilities
    sizes: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Objects":
        return Objects(self.xy[rows], self.scores[rows], self.kinds[rows], self.sizes[rows])

    def without_doubles(self, reach_px: np.ndarray) -> "Objects":
        """Of two objects that are nearer than the smaller of their reaches, drop the weaker."""
        a, b = KDTree(self.xy).query_pairs(reach_px.max(initial=0), output_type="ndarray").T
        double = np.hypot(*(self.xy[a] - self.xy[b]).T) < np.minimum(reach_px[a], reach_px[b])
        weaker = np.where(self.scores[a] < self.scores[b], a, b)[double]
        return self[np.setdiff1d(np.arange(len(self.xy)), weaker)]


def find_objects(maps: Maps, threshold: float) -> Objects:
    """An object is a peak of the half-resolution `centre` map, with the `kind` and `size` found there."""
    centre = expit(maps["centre"][0])
    rows, columns = np.nonzero(
        (centre >= threshold) & (centre == cv2.dilate(centre, np.ones((3, 3), np.uint8)))
    )
    step = centre.shape[0] // maps["kind"].shape[1]
    kinds, sizes = (maps[name][:, rows // step, columns // step].T for name in ("kind", "size"))
    xy = np.column_stack([columns, rows]) * 2 + 1.0
    return Objects(xy, centre[rows, columns], softmax(kinds, axis=1), np.exp(sizes))
