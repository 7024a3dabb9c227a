"""Edit the layer of an ONNX network that gives each object its kind. It is linear, so it can be refitted."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

NEVER = -20.0  # the bias of a kind that the network has yet to learn
HIDDEN = ("features", "texture")  # the layers that a lab's classifiers may read


@dataclass(frozen=True)
class Head:
    """Scores are `features @ weights + bias`, where `features` is the network's last hidden layer."""

    weights: np.ndarray  # (features, kinds)
    bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features[:, : len(self.weights)].astype(np.float32) @ self.weights + self.bias

    def for_kinds(self, old: list[str], new: list[str]) -> "Head":
        """Return a head for the `new` list of kinds. A kind that is not among the `old` is never called."""
        weights = np.column_stack([self.weights, self.weights.mean(axis=1)])
        rows = [old.index(name) if name in old else -1 for name in new]
        return Head(weights[:, rows], np.append(self.bias, NEVER)[rows])


def read_head(network: bytes) -> Head:
    weights, bias = map(numpy_helper.to_array, _head_tensors(onnx.load_from_string(network)))
    return Head(weights[:, :, 0, 0].T, bias)


def with_head(network: bytes, head: Head) -> bytes:
    model = onnx.load_from_string(network)
    arrays = head.weights.T[..., None, None], head.bias
    for tensor, values in zip(_head_tensors(model), arrays, strict=True):
        tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float32), tensor.name))
    (output,) = (output for output in model.graph.output if output.name == "kind")
    output.type.tensor_type.shape.dim[1].dim_value = len(head.bias)
    return model.SerializeToString()


def with_features(network: bytes, given: bool = True) -> bytes:
    """Return `network` with its `HIDDEN` layers as further outputs, or without them, which is faster."""
    model = onnx.load_from_string(network)
    graph = model.graph
    while graph.output[-1].name in HIDDEN:
        del graph.node[-1], graph.output[-1]
    for name, layers in _hidden_layers(model).items() if given else ():
        graph.node.append(helper.make_node("Concat", layers, [name], axis=1))
        graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4))
    return model.SerializeToString()


def in_floats(model: onnx.ModelProto) -> onnx.ModelProto:
    """Undo a network's rounding to 8 bits, in place, so that it can learn. Its weights keep their values."""
    graph = model.graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    unrounded = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    nodes = []
    for node in (node for node in graph.node if node.op_type != "QuantizeLinear"):
        if node.op_type != "DequantizeLinear":
            nodes.append(node)
        elif node.input[0] in stored:  # a layer's weights, with a scale for each of its filters
            levels, scale = (stored[name] for name in node.input[:2])
            stored[node.output[0]] = (levels.T * scale).T.astype(np.float32)
        else:  # rounding to levels that start at zero stands in for a ReLU
            operation = "Identity" if stored[node.input[2]] else "Relu"
            nodes.append(helper.make_node(operation, [unrounded[node.input[0]]], node.output))
    used = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(values, name) for name, values in stored.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
    return model


def _hidden_layers(model: onnx.ModelProto) -> dict[str, list[str]]:
    """Find the tensors of each of the `HIDDEN` layers by their place in the network.

    `features` is what the head reads. `texture` is the smear network's trunk at stride 8, which suits any
    stain. Its later layers only serve counting.
    """
    layers, stride = {"features": [_head_node(model).input[0]]}, 1
    for node in (node for node in model.graph.node if node.op_type == "Conv"):
        settings = {attribute.name: attribute for attribute in node.attribute}
        step = settings["strides"].ints[0]
        stride *= step
        if stride == 8 and step == 1 and settings["group"].i > 1:
            layers.setdefault("texture", []).append(node.input[0])
    return layers


def _head_node(model: onnx.ModelProto) -> onnx.NodeProto:
    return next(node for node in model.graph.node if "kind" in node.output)


def _head_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    return [tensors[name] for name in _head_node(model).input[1:]]
