"""The interface through which finalizing runs independent tasks, without knowing of Ray."""

from collections.abc import Callable, Sequence
from typing import Any

# Returns function(shared, item) for each item, in order. It may run them in parallel.
MapTasks = Callable[[Callable[..., Any], Any, Sequence[Any]], list[Any]]


def map_in_process(function: Callable[..., Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    return [function(shared, item) for item in items]
