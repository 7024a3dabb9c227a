"""Round a trained network to 8 bits, which makes it a quarter of the size and about twice as fast."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization


class _Crops(quantization.CalibrationDataReader):
    def __init__(self, crops: np.ndarray) -> None:
        self._crops = ({"pixels": crop[None].astype(np.float32)} for crop in crops)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._crops, None)


def in_eight_bits(network: bytes, crops: np.ndarray) -> bytes:
    """`crops` (n, channels, height, width) show the range of each layer's values.

    The last layers stay in floats, since a lab's labels refit the one that gives the types.
    """
    model = onnx.load_from_string(network)
    outputs = {output.name for output in model.graph.output}
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}{number}"
    heads = [node.name for node in model.graph.node if node.output[0] in outputs]
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            Path(folder, "rounded.onnx"),
            _Crops(crops),
            per_channel=True,
            reduce_range=True,  # without it, sums overflow on processors that have only AVX2
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=heads,
        )
        return Path(folder, "rounded.onnx").read_bytes()
