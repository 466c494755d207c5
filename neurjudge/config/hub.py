"""How encoders are fetched from the Hugging Face Hub."""

import os
from functools import cache
from pathlib import Path
from typing import Any


def hub_endpoint() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")


def loading_options(name: str) -> dict[str, Any]:
    """For `from_pretrained`."""
    # Otherwise transformers asks a third host to convert an encoder that has only .bin weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    return {
        "trust_remote_code": False,
        "local_files_only": Path(name).exists() or not _answers(hub_endpoint()),
    }


@cache
def _answers(endpoint: str) -> bool:
    """One short try. Left alone, transformers retries an unreachable Hub for most of a minute."""
    import requests
    from huggingface_hub import is_offline_mode

    if is_offline_mode():
        return False
    try:
        requests.head(endpoint, timeout=5)
    except requests.RequestException:
        return False
    return True
