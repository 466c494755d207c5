"""The GRU's recurrence for CPUs, where torch's own records a dozen small operations for every word.

Both directions advance together, and all that does not depend on the previous word is done outside the loop.
"""

from typing import Any

import torch
from torch import Tensor

from neurjudge.model.precision import autocast


class Recurrence(torch.autograd.Function):
    """inputs [2, L, B, 3H], already through W_ih; weight [2, 3H, H]; bias [2, 3H] -> states [2, L, B, H]

    The gates stand in torch's order: reset, update, new.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        _, length, count, _ = inputs.shape
        size = weight.shape[2]
        gates = inputs.transpose(0, 1).to(weight.dtype, memory_format=torch.contiguous_format, copy=True)
        recalled = torch.empty_like(gates)  # W_hh h + b
        states = weight.new_zeros(length + 1, 2, count, size)
        transposed, bias = weight.mT.contiguous(), bias[:, None]
        views = (gates[..., : 2 * size], *gates.chunk(3, -1), recalled, *recalled.split(2 * size, -1))
        with autocast(weight.device, None):
            for both, reset, update, new, memory, for_both, for_new, before, after in zip(
                *views, states[:-1], states[1:], strict=True
            ):
                torch.baddbmm(bias, before, transposed, out=memory)
                both.add_(for_both).sigmoid_()
                new.addcmul_(reset, for_new).tanh_()
                torch.lerp(new, before, update, out=after)
        context.save_for_backward(gates, recalled, states, weight)
        context.product_type = inputs.dtype
        return states[1:].transpose(0, 1)

    @staticmethod
    def backward(context: Any, given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, recalled, states, weight = context.saved_tensors
        reset, update, new = gates.chunk(3, -1)
        # How a state moves with each gate's share of W_hh h. The loop scales these into gradients.
        by_new = torch.ops.aten.tanh_backward(1 - update, new)
        by_reset = torch.ops.aten.sigmoid_backward(by_new * recalled.chunk(3, -1)[2], reset)
        by_update = torch.ops.aten.sigmoid_backward(states[:-1] - new, update)
        slopes = torch.stack([by_reset, by_update, by_new * reset], dim=3)  # [L, 2, B, 3, H]
        flat = slopes.flatten(3)
        totals = given.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        carried = torch.zeros_like(totals[0])
        for total, slope, joined, kept in reversed(list(zip(totals, slopes, flat, update, strict=True))):
            slope.mul_(total.add_(carried)[:, :, None])
            carried = (total * kept).baddbmm_(joined, weight)

        def by_direction(steps: Tensor) -> Tensor:
            return steps.transpose(0, 1).to(
                context.product_type, memory_format=torch.contiguous_format, copy=True
            )

        gradient = by_direction(flat)
        for_weight = gradient.flatten(1, 2).mT @ by_direction(states[:-1]).flatten(1, 2)
        gradient.chunk(3, -1)[2].copy_(by_new.mul_(totals).transpose(0, 1))  # the input passes no reset gate
        return gradient, for_weight, flat.sum((0, 2))
