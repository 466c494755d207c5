"""How long-running work tells its caller what is happening."""


class Progress:
    """Says nothing. The command line overrides both methods to draw on the terminal."""

    def say(self, message: str) -> None:
        """A line worth keeping."""

    def advance(self, task: str, done: float, total: float, detail: str = "") -> None:
        """The state of a task, which ends when `done` reaches `total`."""


SILENT = Progress()
