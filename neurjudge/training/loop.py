"""The training loop: steps, validation, early stopping, checkpoints and resuming."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

import torch
import torch.distributed as dist

from neurjudge.corpus.prepared import Prepared
from neurjudge.errors import NeurJudgeError
from neurjudge.evaluation.metrics import score_by
from neurjudge.inference.folder import load_model
from neurjudge.inference.model import Model
from neurjudge.training.batching import Loader
from neurjudge.training.checkpoint_writer import CheckpointWriter
from neurjudge.training.events import Event, PhaseEnded, Started, Stepped, Validated
from neurjudge.training.path_selection import select_path
from neurjudge.training.rehearsal import rehearse
from neurjudge.training.run import Run, TrainingResult
from neurjudge.training.step import Learner
from neurjudge.training.step_timer import StepPhase
from neurjudge.training.validation import score_validation_sample, validate

_REPORT_STEPS = {"cpu": 4, "cuda": 32}  # reading the loss makes a GPU wait
_CURVE_POINTS = 200

Notify = Callable[[Event], None]


@dataclass
class History:
    metric: str
    losses: list[tuple[int, float]] = field(default_factory=list)
    validations: list[tuple[int, dict[str, Any]]] = field(default_factory=list)

    @property
    def best_step(self) -> int | None:
        scores = {step: score_by(summary, self.metric) for step, summary in self.validations}
        return max(scores, key=scores.__getitem__, default=None)

    def out_of_patience(self, patience: int | None) -> bool:
        since_best = sum(step > (self.best_step or 0) for step, _ in self.validations)
        return patience is not None and since_best >= patience

    def thinned(self) -> dict[str, Any]:
        """Small enough for the model folder: the losses are averaged in runs."""
        size = math.ceil(len(self.losses) / _CURVE_POINTS)
        runs = [self.losses[first : first + size] for first in range(0, len(self.losses), size)]
        losses = [(run[-1][0], round(sum(loss for _, loss in run) / len(run), 4)) for run in runs]
        return {"losses": losses, "validations": self.validations}


def fit(
    model: Model, data: Prepared, run: Run, notify: Notify, proceed: Callable[[History], bool] | None = None
) -> None:
    """Run the remaining steps, and leave in `run` what `finalize_run` needs. Every rank calls this.

    `proceed` is asked once each validation is safely in a checkpoint. A no leaves the run resumable.
    """
    loader = Loader(data, model)
    learner = Learner(model.network, model.settings, loader.total_steps)
    history = History(model.settings.train.metric)
    hardware = f"{learner.world} {model.network.device.type}"
    static_by_hardware: dict[str, bool] = {}
    if checkpoint := run.load_checkpoint():
        learner.load_state_dict(checkpoint.pop("learner"))
        history, static_by_hardware = History(**checkpoint["history"]), checkpoint.get("static_path", {})
    notify(Started(learner.steps_done, loader.total_steps))
    if history.validations and proceed and not proceed(history):
        return

    with _report_time("Dry run and compiling", notify):
        rehearse(learner, model)
        previous = static_by_hardware.get(hardware)
        choice = select_path(learner, lambda: loader.build_dry_run_sample(learner.world), previous)
    notify(choice)
    model.provenance["step_path"] = "static" if choice.static else "plain"

    with CheckpointWriter(run) as writer:

        def save_checkpoint(is_best: bool) -> None:
            state = {
                "learner": learner.state_dict(),
                "history": asdict(history),
                "static_path": {hardware: choice.static},
            }
            if learner.rank == 0:
                writer.start_write(state, history.best_step, model if is_best else None)

        if not _run_steps(learner, loader, history, writer, save_checkpoint, notify, proceed):
            return
        with _report_time("Checkpoints", notify):
            writer.wait_for_write()

    if learner.rank == 0 and history.best_step is not None:
        with _report_time("Validation", notify):
            device = model.network.device
            learner.path = learner.plain_path  # frees the graph's memory for the best model
            scores = score_validation_sample(load_model(run.best_at(history.best_step)), data, device)
            run.save_training_result(
                TrainingResult(history.best_step, {"history": history.thinned()}, scores)
            )


def _run_steps(
    learner: Learner,
    loader: Loader,
    history: History,
    writer: CheckpointWriter,
    save_checkpoint: Callable[[bool], None],
    notify: Notify,
    proceed: Callable[[History], bool] | None,
) -> bool:
    """Return whether training has ended, and was not paused by `proceed`."""
    model, settings, device = loader.model, learner.settings.train, learner.network.device
    meter = _Meter(learner)
    for step in loader.steps(learner.path, learner.steps_done, learner.rank, learner.world):
        learner.timer.end_phase("data")
        if history.out_of_patience(settings.patience):
            break
        # Seeded by position, so that a resumed run draws the dropout that an unbroken one would.
        _seed(device, hash((settings.seed, learner.steps_done, learner.rank)))
        meter.add(learner.learn(step), step.cases)
        done = learner.steps_done
        is_last = done == loader.total_steps
        validates = is_last or done % (settings.validate_steps or loader.steps_per_epoch) == 0
        saves = validates or done % (settings.checkpoint_steps or math.inf) == 0
        if not saves and done % _REPORT_STEPS[device.type]:
            continue

        report = meter.build_report(loader)
        # A checkpoint discards the cached label states. Where they expire anyway, its timing changes nothing.
        labels_expire = done % (settings.label_refresh or 1) == 0
        saves |= writer.is_due(settings.checkpoint_minutes) and labels_expire and learner.rank == 0
        if not math.isfinite(report.loss) or (saves and not _weights_finite(model)):
            raise NeurJudgeError(
                f"The loss stopped being finite by step {done}. "
                "Lower train.encoder_rate and train.head_rate, and train into a new --out."
            )
        history.losses.append((done, report.loss))
        notify(report)
        if validates:
            with _report_time("Validation", notify):
                _validate(model, loader.data, history, report, notify)
        if saves:
            with _report_time("Checkpoints", notify):
                save_checkpoint(validates and history.best_step == done)
        if validates and proceed and not is_last:
            writer.wait_for_write()
            if not proceed(history):
                return False
        meter = _Meter(learner)
    return True


def _validate(model: Model, data: Prepared, history: History, report: Stepped, notify: Notify) -> None:
    scores = validate(model, data)
    history.validations.append((report.step, scores))
    best = history.best_step == report.step
    if best:
        model.provenance |= {"step": report.step, "validation": scores}
    stops_early = history.out_of_patience(model.settings.train.patience)
    notify(Validated(report.step, report.epoch, scores, best, stops_early))


@contextmanager
def _report_time(phase: str, notify: Notify) -> Iterator[None]:
    started = time.perf_counter()
    yield
    notify(PhaseEnded(phase, time.perf_counter() - started))


class _Meter:
    """Sums the loss on the device between reports."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.loss, self.cases, self.steps = torch.zeros((), device=learner.network.device), 0, 0
        self.started = time.perf_counter()
        learner.timer.restart()

    def add(self, loss: torch.Tensor, cases: int) -> None:
        self.loss += loss
        self.cases += cases
        self.steps += 1

    def build_report(self, loader: Loader) -> Stepped:
        """Every rank must call this."""
        learner, phases = self.learner, get_args(StepPhase)
        seconds = learner.timer.collect_seconds()
        sums = torch.cat([self.loss[None], self.loss.new_tensor([seconds[phase] for phase in phases])])
        if learner.world > 1:
            dist.all_reduce(sums)
        loss, *totals = sums.tolist()
        return Stepped(
            step=learner.steps_done,
            total_steps=loader.total_steps,
            epoch=learner.steps_done / loader.steps_per_epoch,
            loss=loss / self.cases,
            rate=learner.optimizer.param_groups[0]["lr"],
            cases=self.cases,
            steps=self.steps,
            seconds=time.perf_counter() - self.started,
            phase_seconds={phase: total / learner.world for phase, total in zip(phases, totals, strict=True)},
            world_size=learner.world,
        )


def _seed(device: torch.device, seed: int) -> None:
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


def _weights_finite(model: Model) -> bool:
    return bool(
        torch.stack([weight.detach().sum() for weight in model.network.parameters()]).isfinite().all()
    )
