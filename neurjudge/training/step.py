"""One optimizer step, alone or as one of several data-parallel ranks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from neurjudge.config.settings import Settings, TrainSettings
from neurjudge.model.network import Labels, NeurJudge
from neurjudge.model.precision import autocast, training_type
from neurjudge.training.gradients import GradientBuffer
from neurjudge.training.plain_path import PlainPath
from neurjudge.training.step_timer import StepTimer

if TYPE_CHECKING:
    from neurjudge.training.static_path import StaticPath

type StepPath = PlainPath | StaticPath
_MAX_CPU_BATCH_TOKENS = 8192  # larger batches are no faster there, and a full BERT takes 0.7 MB a token


@dataclass(frozen=True)
class Step:
    batches: list[Any]  # this rank's share from its path's `collate`, whose gradients add up
    cases: int  # over all ranks


def get_batch_tokens(settings: TrainSettings, device: torch.device) -> int:
    """Return the most tokens in one forward pass on `device`."""
    return (
        min(settings.batch_tokens, _MAX_CPU_BATCH_TOKENS) if device.type == "cpu" else settings.batch_tokens
    )


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def rate_factor(step: int, total: int, settings: TrainSettings) -> float:
    """The share of the peak learning rate at a step counted from 0: linear warm-up, then linear decay."""
    warmup = int(settings.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    return (total - step) / (total - warmup) if settings.decay == "linear" else 1.0


class Learner:
    """A network on its device, with its optimizer, schedule and cached label states."""

    def __init__(self, network: NeurJudge, settings: Settings, total_steps: int) -> None:
        self.network, self.settings, self.total_steps = network, settings, total_steps
        self.steps_done = 0
        self.rank, self.world = rank_and_world()
        self.dtype = training_type(network.device, settings.train.precision)
        self.scaler = torch.amp.GradScaler(network.device.type, enabled=self.dtype == torch.float16)
        self.labels: Labels | None = None

        network.encoder.speed_up(settings.train)
        network.encoder.word_vectors.requires_grad_(not settings.encoder.freeze_embeddings)
        self.optimizer = torch.optim.AdamW(_parameter_groups(network, settings.train), fused=True)
        self.gradients = GradientBuffer([weight for weight in network.parameters() if weight.requires_grad])
        self.exchange_dtype = torch.float32 if settings.train.precision == "float32" else torch.bfloat16
        batch_tokens = get_batch_tokens(settings.train, network.device)
        # A stratified step mixes all lengths, so an encoder that pads is faster on several batches.
        pads_mixed_lengths = settings.train.sampling == "stratified" and not network.encoder.packs
        self.plain_path = PlainPath(
            network, settings.loss, self.dtype, self.scaler, batch_tokens, 0.5 if pads_mixed_lengths else 0.0
        )
        self.path: StepPath = self.plain_path
        self.timer = StepTimer(network.device)

    def learn(self, step: Step) -> Tensor:
        """Returns this rank's summed loss, still on the device."""
        train = self.settings.train
        loss = self.accumulate(step)
        if train.clip is not None:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), train.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(self.steps_done, self.total_steps, train)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.gradients.clear()
        self.timer.end_phase("update")
        self.steps_done += 1
        return loss

    def accumulate(self, step: Step) -> Tensor:
        """Leave in the parameters the gradient of the mean loss over all ranks' cases."""
        device, train = self.network.device, self.settings.train
        if not self.network.training:
            self.network.train()
        if train.label_refresh and (self.labels is None or self.steps_done % train.label_refresh == 0):
            with autocast(device, self.dtype):
                self.labels = self.network.snapshot_labels()

        total = torch.zeros((), device=device)
        for batch in step.batches:
            total += self.path.run_batch(batch, self.labels, 1 / step.cases)[0]
        self.timer.end_phase("compute")
        if self.world > 1:
            self.gradients.sum_over_ranks(self.exchange_dtype)
            self.timer.end_phase("communication")
        return total

    def state_dict(self) -> dict[str, Any]:
        self.labels = None  # a resumed run must encode them anew, so this one does too
        return {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "steps_done": self.steps_done,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.steps_done = state["steps_done"]


def _parameter_groups(network: NeurJudge, settings: TrainSettings) -> list[dict[str, Any]]:
    """The encoder and the heads learn at their own rates. Biases and norms do not decay."""
    groups: dict[tuple[bool, bool], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups.setdefault((name.startswith("encoder."), parameter.ndim > 1), []).append(parameter)
    return [
        {
            "params": parameters,
            "peak": settings.encoder_rate if in_encoder else settings.head_rate,
            "weight_decay": settings.weight_decay if is_matrix else 0.0,
        }
        for (in_encoder, is_matrix), parameters in groups.items()
    ]
