"""The peer of `neurjudge train`: transformers' Trainer, at its defaults but for our batch and precision."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from neurjudge.model.attention import without_cudnn
from neurjudge.model.precision import training_type


def collate(cases: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(case["input_ids"]) for case in cases], batch_first=True)
    labels = torch.tensor([case["labels"] for case in cases])
    return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}


def time_trainers(
    build_model: Callable[[], Any], cases: list[dict[str, Any]], step_count: int, batch_size: int
) -> Iterator[tuple[str, float]]:
    """Yield the title and the cases a second of the Trainer at its defaults, and then at its best."""
    gpu = torch.cuda.is_available()
    device, warm_up = torch.device("cuda" if gpu else "cpu"), 8 if gpu else 1
    rows = [("Trainer", False, False), ("Trainer, by length" + ", no cuDNN" * gpu, True, False)]
    for title, grouped, compiled in rows + [("The same, compiled", True, True)] * gpu:
        # Each random batch costs about the same. Grouped ones need whole passes to see every length.
        timed_steps = step_count if grouped else max(2, step_count // 4)
        with without_cudnn(device) if grouped else nullcontext():
            seconds = train_with_trainer(
                build_model(), cases, timed_steps, batch_size, grouped, warm_up, torch_compile=compiled
            )
        yield title, timed_steps * batch_size / seconds
        gc.collect()
        torch.cuda.empty_cache()


def train_with_trainer(
    model: Any,
    cases: list[dict[str, Any]],
    steps: int,
    batch_size: int,
    grouped: bool,
    warm_up: int = 0,
    **more: Any,
) -> float:
    """Returns the seconds of `steps` steps, which follow `warm_up` that are not timed."""
    from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

    gpu, started = torch.cuda.is_available(), []
    dtype = training_type(torch.device("cuda" if gpu else "cpu"))

    def now() -> float:
        if gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    class Clock(TrainerCallback):
        def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.global_step == warm_up:
                started.append(now())

    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=batch_size,
            max_steps=warm_up + steps,
            train_sampling_strategy="group_by_length" if grouped else "random",
            bf16=dtype == torch.bfloat16,
            fp16=dtype == torch.float16,
            use_cpu=not gpu,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **more,
        )
        trainer = Trainer(model, arguments, collate, cases, callbacks=[Clock()])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return now() - started[0]
