"""Load an exported network back into its architecture, so that training goes on with batch normalisation."""

import onnx
import torch
from onnx import numpy_helper
from torch import nn


@torch.no_grad()
def load_unfolded(network: nn.Module, exported: bytes, pixels: torch.Tensor) -> None:
    """Make `network` compute what `exported` does, with the normalisation statistics of `pixels`."""
    graph = onnx.load_from_string(exported).graph
    tensors = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    folded = ([tensors[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv")
    waiting = []

    def load(layer: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(layer, nn.Conv2d):
            weight, bias = next(folded)
            if layer.bias is None:
                scale = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
                layer.weight.copy_(weight / scale[:, None, None, None])
                waiting.append((scale, bias))
            else:
                layer.load_state_dict({"weight": weight, "bias": bias})
        elif isinstance(layer, nn.BatchNorm2d):
            (scale, bias), (variance, mean) = waiting.pop(), torch.var_mean(inputs[0], (0, 2, 3))
            state = {"weight": scale * (variance + layer.eps).sqrt(), "bias": bias + scale * mean}
            layer.load_state_dict(state | {"running_mean": mean, "running_var": variance}, strict=False)

    hooks = [layer.register_forward_pre_hook(load) for layer in network.modules()]
    network.eval()(pixels)
    for hook in hooks:
        hook.remove()
