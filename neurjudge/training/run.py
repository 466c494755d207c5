"""The folder of a training run: what it trains, its checkpoints, and the finished model."""

import hashlib
import io
import json
import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from neurjudge.config.settings import Settings
from neurjudge.corpus.prepared import Manifest
from neurjudge.errors import NeurJudgeError, check_format, first_line
from neurjudge.inference.description import DESCRIPTION, LabelSet
from neurjudge.inference.folder import save_model
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.storage import Location

CHECKPOINT_FORMAT = 2  # also of run.json
_TRAINING_RESULT = "result.npz"
# These say how the work is done, or are covered by the data's fingerprint, so a resumed run may change them.
_FREE_SETTINGS = {
    "data.columns",
    "data.protocol",
    "data.subset",
    "train.batch_tokens",
    "train.checkpoint_minutes",
    "train.checkpoint_steps",
    "train.compile",
    "train.device",
    "train.packed_attention",
    "train.precision",
    "train.restarts",
}


def first_difference(before: Settings, now: Settings) -> str | None:
    """Among the settings that decide what is learned."""
    earlier = before.flat()
    for key, value in now.flat().items():
        if key not in _FREE_SETTINGS and earlier[key] != value:
            return f"{key}={earlier[key]}, not {value}"
    return None


def describe_inputs(manifest: Manifest, labels: LabelSet) -> dict[str, str | None]:
    """The keys and the digested text are stored, so neither may follow a rename in the code."""
    label_text = (
        f"LabelSet(charges={labels.charges!r}, articles={labels.articles!r}, "
        f"quoted={labels.quoted!r}, knows_term={labels.knows_term!r})"
    )
    return {
        "cases": manifest.fingerprint,
        "label descriptions": hashlib.sha256(label_text.encode()).hexdigest(),
        "phrases": manifest.phrases,
    }


@dataclass(frozen=True)
class TrainingResult:
    """What the workers leave for finalizing."""

    best_step: int
    provenance: dict[str, Any]
    validation_scores: Sequence[Floats]


@dataclass(frozen=True)
class Run:
    folder: Location

    @property
    def model(self) -> Location:
        return self.folder / "model"

    @property
    def data(self) -> Location:
        return self.folder / "data"

    @property
    def checkpoints(self) -> Location:
        return self.folder / "checkpoints"

    @property
    def test_scores(self) -> Location:
        return self.folder / "test.json"

    @property
    def claimed(self) -> bool:
        return (self.folder / "run.json").exists()

    @property
    def is_format_1(self) -> bool:
        """Whether this is a run with results that was started at format 1."""
        return self.claimed and self.has_results and "format" not in (self.folder / "run.json").read_json()

    @property
    def is_trained(self) -> bool:
        """Whether all steps are done, so that what remains needs no workers."""
        return self.finished or (self.checkpoints / _TRAINING_RESULT).exists()

    @property
    def finished(self) -> bool:
        return (self.model / DESCRIPTION).exists()

    @property
    def has_results(self) -> bool:
        """Until then there is nothing to lose, and the command may change freely."""
        return self.finished or (self.checkpoints / "latest.pt").exists() or self.test_scores.exists()

    def check_settings(self, settings: Settings) -> None:
        """Refuse a folder that holds another run, or files that are not ours."""
        if self.folder.exists() and not self.folder.is_folder():
            raise NeurJudgeError(f"{self.folder} is a file. Give a folder as --out.")
        if not self.claimed:
            for taken in (self.model, self.checkpoints, self.test_scores, self.folder / "search.json"):
                if taken.exists():
                    raise NeurJudgeError(f"{taken} exists and is not from this run. Choose another --out.")
        elif self.has_results:
            stored = (self.folder / "run.json").read_json()
            check_format(stored.get("format", 1), CHECKPOINT_FORMAT, f"The run in {self.folder}")
            if difference := first_difference(Settings.from_dict(stored["settings"]), settings):
                self._refuse(difference)

    def claim(self, settings: Settings, manifest: Manifest, labels: LabelSet, start: str = "") -> None:
        self.check_settings(settings)
        inputs = describe_inputs(manifest, labels) | {"starting weights (--init)": start}
        if not self.has_results:
            (self.folder / "run.json").write_json(
                {"format": CHECKPOINT_FORMAT, "settings": asdict(settings), **inputs}
            )
        before = (self.folder / "run.json").read_json()
        for name, value in inputs.items():
            if before.get(name) != value:
                self._refuse(f"other {name}")

    def save_checkpoint(self, state: dict[str, Any], best_step: int | None) -> None:
        with (self.checkpoints / "latest.pt").create() as file:
            try:
                torch.save({"format": CHECKPOINT_FORMAT, **state}, file)
            except RuntimeError as error:  # torch buries a full disk under its own failure to close the file
                raise error.__context__ or error from None
        for name in self.checkpoints.names():
            if name.startswith(("best-", ".")) and name != f"best-{best_step}":
                (self.checkpoints / name).delete()

    def load_checkpoint(self) -> dict[str, Any] | None:
        latest = self.checkpoints / "latest.pt"
        if not latest.exists():
            return None
        try:
            with io.BufferedReader(latest.open(), 2**22) as file:
                state = torch.load(file, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise NeurJudgeError(
                f"{latest} is damaged ({first_line(error)}). Restore it, or delete it to start again."
            ) from error
        check_format(state["format"], CHECKPOINT_FORMAT, f"The checkpoint {latest}")
        return state

    def best_at(self, step: int) -> Location:
        return self.checkpoints / f"best-{step}"

    def save_training_result(self, result: TrainingResult) -> None:
        metadata = json.dumps([result.best_step, result.provenance])
        with (self.checkpoints / _TRAINING_RESULT).create() as file:
            buffer = io.BytesIO()
            np.savez(buffer, metadata, *result.validation_scores)
            file.write(buffer.getbuffer())

    def load_training_result(self) -> TrainingResult:
        path = self.checkpoints / _TRAINING_RESULT
        try:
            metadata, *scores = np.load(io.BytesIO(path.read_bytes())).values()
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise NeurJudgeError(
                f"{path} is damaged ({first_line(error)}). Delete it and run again."
            ) from error
        best_step, provenance = json.loads(metadata.item())
        return TrainingResult(best_step, provenance, scores)

    def finish(self, model: Model) -> None:
        save_model(model, self.model)
        self.checkpoints.delete()

    def _refuse(self, difference: str) -> None:
        raise NeurJudgeError(
            f"{self.folder} holds a run with {difference}. Choose another --out for a new run."
        )
