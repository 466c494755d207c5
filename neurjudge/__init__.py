"""Legal judgment prediction for Chinese criminal cases."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurjudge.cases import Judgment
from neurjudge.errors import NeurJudgeError

if TYPE_CHECKING:
    from neurjudge.inference.judge import Judge

__all__ = ["Judge", "Judgment", "NeurJudgeError"]


def __getattr__(name: str) -> Any:
    # Judge imports torch, which takes seconds that `neurjudge --help` should not pay.
    if name == "Judge":
        return import_module("neurjudge.inference.judge").Judge
    raise AttributeError(f"module 'neurjudge' has no attribute {name!r}")
