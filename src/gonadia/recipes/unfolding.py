"""Load an exported network back into its architecture, so that training goes on with batch normalisation."""

import onnx
import torch
from onnx import numpy_helper
from torch import nn


@torch.no_grad()
def load_unfolded(network: nn.Module, exported: bytes, pixels: torch.Tensor, filter_norm: float = 1) -> None:
    """Make `network` compute what `exported` does, with the normalisation statistics of `pixels`.

    A last head that the file lacks stays as it is. The larger `filter_norm`, the less a learning rate does.
    """
    graph = onnx.load_from_string(exported).graph
    tensors = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    folded = ([tensors[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv")
    waiting = []

    def load(layer: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(layer, nn.Conv2d) and (stored := next(folded, None)):
            weight, bias = stored
            if layer.bias is None:
                scale = weight.flatten(1).norm(dim=1).clamp(min=1e-6) / filter_norm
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
