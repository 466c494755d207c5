"""The dry run that compares the static path with the plain one where it runs, and selects one."""

import gc
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from neurjudge.errors import first_line
from neurjudge.model.dropout import DropoutSwitch
from neurjudge.model.network import Labels
from neurjudge.model.precision import autocast
from neurjudge.model.static_batch import StaticShape
from neurjudge.model.texts import Ids
from neurjudge.training.events import PathSelected
from neurjudge.training.step import Learner, StepPath

MIN_STEP_COUNT = 100
# Shorter runs on the plain path are over before compiling would pay.
MIN_PLAIN_SECONDS = {"cuda": 120, "cpu": 600}
MIN_SPEEDUP = 1.03  # a margin for timing noise
_TIMED_PASSES = {"cuda": 5, "cpu": 2}
_TOLERANCES = {None: 0.02, torch.bfloat16: 0.25}  # for the relative error of any one weight's gradient
_NEGLIGIBLE_FRACTION = 0.01  # of the whole gradient's norm


@dataclass(frozen=True)
class DryRunSample:
    shape: StaticShape
    sequences: Sequence[Ids]  # one rank's share of a step, longest first
    targets: Sequence[Tensor]

    def select(self, rows: Sequence[int] | Ids) -> Self:
        targets = [target[np.asarray(rows)] for target in self.targets]
        return type(self)(self.shape, [self.sequences[row] for row in rows], targets)


def select_path(
    learner: Learner, get_sample: Callable[[], DryRunSample], previous: bool | None = None
) -> PathSelected:
    """Set `learner.path`, the same on all ranks. Changes nothing that the run learns.

    `previous` is whether the run used the static path before it was resumed. Keeping it makes resuming exact.
    """
    requested = learner.settings.train.compile
    if reason := _get_unsupported_reason(learner):
        return PathSelected(False, reason)
    if requested is None and previous is False:
        return PathSelected(False, "the run used it before it was resumed")
    required, remaining_steps = bool(requested or previous), learner.total_steps - learner.steps_done
    if not remaining_steps or (not required and remaining_steps < MIN_STEP_COUNT):
        return PathSelected(False, f"{remaining_steps} steps are too few to repay compiling")

    switch = DropoutSwitch(learner.network, learner.network.device)
    choice = _try_static_path(learner, get_sample(), switch, required)
    if learner.world > 1:
        choices = [choice] * learner.world
        dist.all_gather_object(choices, choice)
        choice = min(choices, key=lambda each: each.static)
    if not choice.static:
        switch.restore_modules()
        learner.path = learner.plain_path
    learner.gradients.clear()
    gc.collect()
    if learner.network.device.type == "cuda":
        torch.cuda.empty_cache()
    return choice


def _get_unsupported_reason(learner: Learner) -> str | None:
    settings, encoder = learner.settings, learner.network.encoder
    if settings.train.compile is False:
        return "train.compile is false"
    if not encoder.packs:
        return f"the encoder {settings.encoder.name} has no static path"
    if settings.train.sampling != "stratified":
        return "the static path needs train.sampling=stratified"
    if not settings.train.label_refresh or settings.encoder.attention_dropout:
        return "the static path needs train.label_refresh above 0 and encoder.attention_dropout=0"
    if learner.network.device.type == "cuda" and not encoder.supports_flash_attention(learner.dtype):  # type: ignore[operator]
        return "on a GPU the static path needs bf16, FlashAttention and train.packed_attention=true"
    return None


def _try_static_path(
    learner: Learner, sample: DryRunSample, switch: DropoutSwitch, required: bool
) -> PathSelected:
    from neurjudge.training.static_path import StaticPath  # it imports transformers, which a GRU run does not

    network, device = learner.network.train(), learner.network.device
    with autocast(device, learner.dtype):
        labels = network.snapshot_labels()
    # One micro-batch bounds the dry run's cost.
    part_count = math.ceil(len(sample.sequences) / sample.shape.case_count)
    rows = list(range(part_count - 1, len(sample.sequences), part_count))
    while sum(len(sample.sequences[row]) for row in rows) > sample.shape.token_count:
        rows.pop()
    sample = sample.select(rows)

    plain_seconds = _time_path(learner.plain_path, sample, labels, device)
    run_seconds = plain_seconds * part_count * (learner.total_steps - learner.steps_done)
    if not required and run_seconds < MIN_PLAIN_SECONDS[device.type]:
        return PathSelected(False, f"about {run_seconds:.0f} s of steps are too short to repay compiling")
    try:
        learner.path = static_path = StaticPath(network, learner.settings.loss, learner.dtype, sample.shape)
        # The graph is captured on other cases than it is checked on, which shows any input frozen into it.
        _run_cases(static_path, sample.select([0]), labels)
        with switch.disable_dropout():
            name, error = _compare_gradients(learner, static_path, sample, labels)
        static_seconds = _time_path(static_path, sample, labels, device)
    except Exception as failure:  # a missing compiler, too little memory, or any of torch's own errors
        return PathSelected(False, f"the static path failed ({first_line(failure)})")

    tolerance = _TOLERANCES[learner.dtype]
    if not error <= tolerance:
        return PathSelected(
            False,
            f"the static path is wrong: {name} differs by {error:.1%}, and the limit is {tolerance:.0%}",
        )
    timing = f"{static_seconds * 1000:,.0f} ms against the plain path's {plain_seconds * 1000:,.0f} ms"
    if not required and plain_seconds < MIN_SPEEDUP * static_seconds:
        return PathSelected(False, f"the static path is not faster: {timing}")
    return PathSelected(
        True,
        f"{len(rows)} cases in {sample.shape.token_count:,} tokens take {timing}, "
        f"and gradients agree within {error:.1%}",
    )


def _compare_gradients(
    learner: Learner, static_path: StepPath, sample: DryRunSample, labels: Labels | None
) -> tuple[str, float]:
    """Return what differs most between the two paths, and its relative error."""
    # Small batches, because the static path's memory stays reserved meanwhile.
    plain_path = replace(learner.plain_path, batch_tokens=learner.plain_path.batch_tokens // 4)
    paths: tuple[StepPath, StepPath] = (plain_path, static_path)
    gradients, choices = _compute_gradients(learner, paths, sample, labels)
    agrees = (choices[0] == choices[1]).all(1)
    if agrees.float().mean() < 0.5:
        return "the choice of labels", 1 - float(agrees.float().mean())
    if not agrees.all():  # rounding may flip a close argmax, after which that case's chain differs
        sample = replace(sample, targets=[target * agrees[:, None] for target in sample.targets])
        gradients, _ = _compute_gradients(learner, paths, sample, labels)

    expected, actual = gradients
    floor = _NEGLIGIBLE_FRACTION * torch.nn.utils.get_total_norm(list(expected.values())) + 1e-12
    errors = {
        name: float(
            ((actual[name] - gradient).norm() / gradient.norm().clamp_min(floor)).nan_to_num(math.inf)
        )
        for name, gradient in expected.items()
    }
    name = max(errors, key=errors.__getitem__)
    return f"the gradient of {name}", errors[name]


def _compute_gradients(
    learner: Learner, paths: Sequence[StepPath], sample: DryRunSample, labels: Labels | None
) -> tuple[list[dict[str, Tensor]], list[Tensor]]:
    """Return each path's gradients, and its chosen charge and article, [B, 2]."""
    gradients, choices = [], []
    for path in paths:
        learner.gradients.clear()
        choices.append(_run_cases(path, sample, labels))
        parameters = learner.network.named_parameters()
        gradients.append({name: value.grad.clone() for name, value in parameters if value.grad is not None})
    return gradients, choices


def _run_cases(path: Any, sample: DryRunSample, labels: Labels | None) -> Tensor:
    choices = []
    for batch in path.collate(sample.sequences, sample.targets):  # both paths keep a longest-first order
        _, logits = path.run_batch(batch, labels, 1 / len(sample.sequences))
        choices.append(torch.stack([scores.argmax(1) for scores in logits[:2]], 1))
    return torch.cat(choices)[: len(sample.sequences)].cpu()


def _time_path(path: Any, sample: DryRunSample, labels: Labels | None, device: torch.device) -> float:
    batches = path.collate(sample.sequences, sample.targets)
    if device.type == "cuda":
        batches = [batch.map(Tensor.pin_memory) for batch in batches]
    durations = []
    for _ in range(_TIMED_PASSES[device.type]):
        started = time.perf_counter()
        for batch in batches:
            loss, _ = path.run_batch(batch, labels, 1.0)
        loss.item()  # waits for the device
        durations.append(time.perf_counter() - started)
    return min(durations)
