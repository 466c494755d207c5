"""Which floating-point type the matrix products use."""

import torch


def reduced_type(device: torch.device, precision: str = "auto") -> torch.dtype | None:
    """bf16 on a GPU that has it, fp16 on one that does not, and None for plain float32."""
    if precision == "float32" or device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def training_type(device: torch.device, precision: str = "auto") -> torch.dtype | None:
    """Also bf16 on a CPU with instructions for it. A CPU predicts in float32, to agree with other CPUs."""
    if precision == "auto" and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return reduced_type(device, precision)


def autocast(device: torch.device, dtype: torch.dtype | None) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def get_matmul_dtype(device: torch.device) -> torch.dtype | None:
    """Return the dtype of the active autocast context on `device`, if any."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None


def at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
