"""The folder of a search: a record of each trial, which is all that resuming needs."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from neurjudge.config.settings import Settings
from neurjudge.errors import NeurJudgeError, check_format
from neurjudge.evaluation.metrics import score_by
from neurjudge.inference.description import DESCRIPTION
from neurjudge.storage import Location
from neurjudge.training.run import Run, first_difference

FORMAT = 2
STAGES = 6  # a trial validates at least this often, and its progress counts up to this
DEFAULT = 1  # the number of the trial that runs the settings as given


@dataclass
class Trial:
    number: int
    point: dict[str, Any]
    settings: dict[str, Any]  # by dotted key
    measured: dict[str, float]  # taus, degrees and lambdas
    total_steps: int
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    validations: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    seconds: float = 0.0
    nodes: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def ended(self) -> bool:
        return self.status in ("finished", "stopped")

    @property
    def steps(self) -> int:
        return self.validations[-1][0] if self.validations else 0

    @property
    def curve(self) -> dict[int, float]:
        return {step: score_by(scores, self.settings["train.metric"]) for step, scores in self.validations}

    @property
    def best_step(self) -> int:
        return max(self.curve, key=self.curve.__getitem__)

    @property
    def score(self) -> float | None:
        return None if self.status == "failed" else max(self.curve.values(), default=None)

    def stage(self, step: int) -> float:
        return STAGES * step / self.total_steps


class Ledger:
    def __init__(self, folder: Location) -> None:
        self.folder, self.model = folder, folder / "model"
        self._claim = folder / "search.json"
        if folder.exists() and not folder.is_folder():
            raise NeurJudgeError(f"{folder} is a file. Give a folder as --out.")
        if not self._claim.exists():
            for name in (
                "run.json",
                "model",
                "trials",
                "trials.csv",
                "best.yaml",
                "search.html",
                "test.json",
            ):
                if (folder / name).exists():
                    raise NeurJudgeError(
                        f"{folder / name} exists and is not from a search. Choose another --out."
                    )
        else:
            check_format(self._claim.read_json()["format"], FORMAT, f"The search in {folder}")
        records = (
            folder / "trials" / name / "trial.json" for name in (folder / "trials").names() if name.isdigit()
        )
        trials = [Trial(**record.read_json()) for record in records if record.exists()]
        self.trials = {trial.number: trial for trial in sorted(trials, key=lambda trial: trial.number)}

    @property
    def has_results(self) -> bool:
        """Until then there is nothing to lose, and the command may change freely."""
        return any(trial.validations for trial in self.trials.values())

    @property
    def is_format_1(self) -> bool:
        """Whether this is a search with results that was started at format 1."""
        return self.has_results and self._claim.read_json()["format"] == 1

    def check(self, settings: Settings, inputs: dict[str, Any]) -> None:
        if not self.has_results:
            return
        before = self._claim.read_json()
        differences = [first_difference(Settings.from_dict(before["settings"]), settings)]
        differences += [f"other {name}" for name, value in inputs.items() if before.get(name) != value]
        if difference := next(filter(None, differences), None):
            raise NeurJudgeError(
                f"{self.folder} holds a search with {difference}. Choose another --out for a new one."
            )

    def claim(self, settings: Settings, inputs: dict[str, Any]) -> None:
        self.check(settings, inputs)
        if not self.has_results:
            (self.folder / "trials").delete()
            self.trials = {}
            self._claim.write_json({"format": FORMAT, "settings": asdict(settings), **inputs})

    def run(self, trial: Trial) -> Run:
        return Run(self.folder / "trials" / f"{trial.number:03}")

    def save(self, trial: Trial) -> None:
        self.trials[trial.number] = trial
        (self.run(trial).folder / "trial.json").write_json(asdict(trial))

    def model_of(self, trial: Trial) -> Location | None:
        """Where the model of its best validation is, if it is still kept."""
        run = self.run(trial)
        if trial.score is None:
            return None
        folder = run.model if run.finished else run.best_at(trial.best_step)
        return folder if (folder / DESCRIPTION).exists() else None

    def ranking(self) -> list[Trial]:
        """Best first. Of equals the earlier wins, so the default settings lose only to better ones."""
        return sorted(self.trials.values(), key=lambda t: (t.score is None, -(t.score or 0), t.number))

    def tidy(self, trial: Trial) -> None:
        """After a trial ends. Only the leader and the default keep a model, and only running trials more."""
        ended = [other for other in self.ranking() if other.ended]
        (self.run(trial).checkpoints / "latest.pt").delete()
        for other in (trial, *ended[1:2]):  # the second is the leader that `trial` may have displaced
            if not other.ended or other.number not in (DEFAULT, ended[0].number):
                self.run(other).checkpoints.delete()
                self.run(other).model.delete()
