"""BERT layers over packed tokens, with the weights of Hugging Face layers.

Query, key and value are one matrix product, and the residual stream keeps the dtype of the input. Autocast
would widen each norm to float32, which doubles the memory traffic between the products.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear

from neurjudge.model.precision import autocast

Attend = Callable[[Sequence[Tensor], float], Tensor]  # query, key and value, and the softmax scale


class FusedLayers:
    """Attention stays outside the two compiled functions, so the same graphs serve a CPU and a GPU."""

    def __init__(self, compile_function: Callable[[Any], Any] = lambda function: function) -> None:
        # The weights are inputs of the graphs, so all layers share one compilation.
        self._project_qkv, self._finish_layer = compile_function(project_qkv), compile_function(finish_layer)

    def __call__(self, layers: Iterable[Any], states: Tensor, attend: Attend) -> Tensor:
        """[T, d] -> [T, d]"""
        with autocast(states.device, None):
            for layer in layers:
                attention = layer.attention.self
                context = attend(self._project_qkv(attention, states), attention.scaling)
                states = self._finish_layer(layer, context.flatten(1), states)
        return states


def project_qkv(attention: Any, states: Tensor) -> Sequence[Tensor]:
    """[T, d] -> query, key and value, [T, heads, size] each."""
    projections = (attention.query, attention.key, attention.value)
    weight = torch.cat([projection.weight for projection in projections]).to(states.dtype)
    bias = torch.cat([projection.bias for projection in projections]).to(states.dtype)
    return linear(states, weight, bias).unflatten(1, (3, attention.num_attention_heads, -1)).unbind(1)


def finish_layer(layer: Any, context: Tensor, states: Tensor) -> Tensor:
    """Apply all that follows attention to its output `context` and the layer's input `states`."""
    states = _add_and_normalize(layer.attention.output, context, states)
    intermediate = layer.intermediate.intermediate_act_fn(_apply_linear(layer.intermediate.dense, states))
    return _add_and_normalize(layer.output, intermediate, states)


def _apply_linear(dense: nn.Linear, states: Tensor) -> Tensor:
    return linear(states, dense.weight.to(states.dtype), dense.bias.to(states.dtype))


def _add_and_normalize(block: Any, update: Tensor, residual: Tensor) -> Tensor:
    summed, norm = block.dropout(_apply_linear(block.dense, update)) + residual, block.LayerNorm
    weight, bias = norm.weight.to(summed.dtype), norm.bias.to(summed.dtype)
    return layer_norm(summed, norm.normalized_shape, weight, bias, norm.eps)
