"""Rolling in whichever model comes to stand at a path. Nothing that stands there can end the service."""

import time
from collections.abc import Callable

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.description import Description
from neurjudge.progress import Progress

_WATCH_SECONDS = 2


def follow(
    path: str,
    serving: Description,
    deploy: Callable[[Description], None],
    is_failed: Callable[[], bool],
    progress: Progress,
) -> None:
    tried: object = None
    problem: str | None = None
    told: str | None = None
    while True:
        time.sleep(_WATCH_SECONDS)
        earlier = problem
        try:
            found = Description.read(path)
            if (found.id, found.folder) == (serving.id, serving.folder):
                tried = problem = told = None
            elif (files := found.folder.state()) != tried:  # a copy in progress is tried again as it grows
                tried = files
                _replace(serving, found, deploy, is_failed)
                serving, problem = found, None
                progress.say(f"Now serving model {found.id}.")
        except Exception as error:
            problem = str(error) if isinstance(error, NeurJudgeError) else f"{first_line(error)}."
        if problem and problem == earlier != told:  # seen twice, so not just a link being replaced
            told = problem
            progress.say(f"{problem} Model {serving.id} is still serving.")


def _replace(
    old: Description, new: Description, deploy: Callable[[Description], None], is_failed: Callable[[], bool]
) -> None:
    try:
        deploy(new)
    except NeurJudgeError:
        if is_failed():  # in that state, Serve neither scales nor replaces the old replicas
            deploy(old)
        raise
