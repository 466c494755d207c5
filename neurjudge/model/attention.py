"""Three ways to keep each text of a packed row to itself.

Each takes the query, key and value, [T, heads, size] each, and returns that shape.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from neurjudge.model.precision import at_least_float32, autocast
from neurjudge.model.static_batch import StaticBatch
from neurjudge.model.texts import Texts


def without_cudnn(device: torch.device) -> AbstractContextManager[None]:
    """cuDNN plans attention anew for each shape, and batches that are grouped by length all differ."""
    if device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def flash_can_run(dtype: torch.dtype, head_size: int, dropout: float) -> bool:
    """bf16 implies a GPU that is new enough."""
    fits = dtype == torch.bfloat16 and head_size % 8 == 0 and head_size <= 128 and not dropout
    return fits and torch.backends.cuda.is_flash_attention_available()


def attend_text_by_text(
    packed: Sequence[Tensor], texts: Texts | StaticBatch, dropout: float, scale: float
) -> Tensor:
    """No mask and no padding, for one call a text: the better trade on a CPU.

    In float32, because a CPU builds its bf16 kernels anew for each length, which costs more than it saves.
    """
    outputs = []
    with autocast(packed[0].device, None):
        for text in zip(*(at_least_float32(part).split(texts.lengths) for part in packed), strict=True):
            query, key, value = (part.transpose(0, 1)[None] for part in text)
            output = scaled_dot_product_attention(query, key, value, dropout_p=dropout, scale=scale)
            outputs.append(output.squeeze(0).transpose(0, 1))
    return torch.cat(outputs).to(packed[0].dtype)


def attend_in_one_call(packed: Sequence[Tensor], texts: Texts, dropout: float, scale: float) -> Tensor:
    """Pads for this one kernel, because a GPU pays more for launches than for a little padding."""
    query, key, value = (texts.unpack(part).transpose(1, 2) for part in packed)
    mask = texts.mask[:, None, None]
    output = scaled_dot_product_attention(query, key, value, mask, dropout_p=dropout, scale=scale)
    return texts.pack(output.transpose(1, 2))


def attend_unpadded(
    packed: Sequence[Tensor], texts: Texts | StaticBatch, dropout: float, scale: float
) -> Tensor:
    """FlashAttention over the packed row."""
    from torch.nn.attention.varlen import varlen_attn

    (query, key, value), longest = packed, texts.max_length
    output = varlen_attn(query, key, value, texts.starts, texts.starts, longest, longest, scale=scale)
    assert isinstance(output, Tensor)
    return output
