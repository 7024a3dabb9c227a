"""Where a network runs: the CPU, or a GPU through one of ONNX Runtime's providers."""

import io
import re
from contextlib import redirect_stdout

import onnxruntime

from gonadia.errors import GonadiaError

CPU = "cpu"
# Each kind of GPU, its provider, and the build of ONNX Runtime that has it.
_GPUS = {
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu"),
    "directml": ("DmlExecutionProvider", "onnxruntime-directml"),
    "coreml": ("CoreMLExecutionProvider", "onnxruntime for macOS"),
}
Provider = tuple[str, dict[str, str]]


def parse_device(device: str) -> tuple[str, str]:
    """The kind of device, and the number of the card."""
    match = re.fullmatch(r"(cpu|gpu|coreml)|(cuda|directml)(?::(\d+))?", device.strip().lower())
    if not match:
        raise GonadiaError(
            f"--device {device}: choose cpu, gpu, cuda, cuda:N, directml, directml:N or coreml"
        )
    return match[1] or match[2], match[3] or "0"


def provider_for(device: str) -> Provider:
    """The provider's name and options. `gpu` is the first kind that is installed."""
    kind, number = parse_device(device)
    if kind == CPU:
        return "CPUExecutionProvider", {}
    wanted, installed = list(_GPUS) if kind == "gpu" else [kind], onnxruntime.get_available_providers()
    for name in wanted:
        if _GPUS[name][0] in installed:
            # Left to itself, CUDA rounds to ten bits and searches anew for each size of tile.
            exact = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"} if name == "cuda" else {}
            return _GPUS[name][0], exact | ({} if name == "coreml" else {"device_id": number})
    builds = " or ".join(_GPUS[name][1] for name in wanted)
    raise GonadiaError(
        f"--device {device}: this ONNX Runtime has no provider for it; install {builds} in its place, "
        "or use --device cpu"
    )


def load_cuda() -> str:
    """Load CUDA's libraries, also from where pip puts them. Return advice for the case that CUDA fails."""
    with redirect_stdout(io.StringIO()) as printed:  # ONNX Runtime prints each library that it cannot load
        onnxruntime.preload_dlls()
    missing = ", ".join(dict.fromkeys(re.findall(r"Failed to load (.+?): ", printed.getvalue())))
    advice = " To get CUDA and cuDNN, run pip install 'onnxruntime-gpu[cuda,cudnn]'."
    return f" These libraries are missing: {missing}.{advice}" if missing else advice
