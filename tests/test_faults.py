"""Full disks, cut files, kills in the middle of a write, and too little memory. None of it needs Ray."""

import multiprocessing
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
import torch
from pyarrow import fs

from neurjudge import Judge
from neurjudge.errors import NeurJudgeError
from neurjudge.model.network import NeurJudge
from neurjudge.training import loop
from neurjudge.training.events import PhaseEnded, Started, Stepped
from tests.processes import wait_for
from tests.support import GRU, PHRASE_COUNT, prepare_here, tiny_settings, train_here

prepare_with_phrases = partial(prepare_here, phrase_count=PHRASE_COUNT)
SETTINGS = tiny_settings(*GRU, "train.epochs=2", "train.checkpoint_steps=5")


@pytest.fixture(scope="module")
def unbroken(prepared, tmp_path_factory):
    run, _ = train_here(prepared, tmp_path_factory.mktemp("unbroken"), SETTINGS)
    return Judge.load(run.model).model.id


def resume(prepared, out):
    """Gives the step that it began after, and the finished model's id: a hash of its weights."""
    events = []
    run, _ = train_here(prepared, out, SETTINGS, events.append)
    assert isinstance(events[0], Started)
    return events[0].step, Judge.load(run.model).model.id


def interrupt_after(step):
    def notify(event):
        if isinstance(event, Stepped) and event.step > step:
            raise KeyboardInterrupt

    return notify


def die_while_writing(name, count, work, *arguments):
    """In a new process: kill -9, with half of the `count`th file of that name written."""
    seen = []

    class Fatal(fs.LocalFileSystem):
        def move(self, source, target):
            seen.extend([target] * (name in target))
            if len(seen) == count:
                if Path(source).is_file():
                    os.truncate(source, Path(source).stat().st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)
            super().move(source, target)

    fs.LocalFileSystem = Fatal
    work(*arguments)


def killed(*arguments):
    process = multiprocessing.get_context("spawn").Process(target=die_while_writing, args=arguments)
    process.start()
    process.join(200)
    return process.exitcode == -signal.SIGKILL


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count", "step"), [("latest.pt", 2, 5), ("/.model.", 2, 26)])
def test_a_kill_while_writing_a_checkpoint_or_the_model(prepared, unbroken, tmp_path, name, count, step):
    assert killed(name, count, train_here, prepared, tmp_path, SETTINGS)
    with pytest.raises(NeurJudgeError, match="no model"):
        Judge.load(tmp_path)
    assert resume(prepared, tmp_path) == (step, unbroken)
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.slow
def test_a_kill_while_preparing(cases_file, prepared, tmp_path):
    assert killed("train/part-", 2, prepare_with_phrases, cases_file, tmp_path / "out")
    with pytest.raises(NeurJudgeError, match="not finished"):
        prepare_here(tmp_path / "out", tmp_path / "other")
    assert prepare_with_phrases(cases_file, tmp_path / "out").manifest == prepared.manifest
    assert not list(tmp_path.rglob("*.partial"))


def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(prepared, unbroken, small_disk):
    def fill(event):
        if isinstance(event, Stepped) and event.step == 8:
            wait_for((small_disk / "run/checkpoints/latest.pt").exists)
            (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 2**14))

    with pytest.raises(OSError, match="No space left"):
        train_here(prepared, small_disk / "run", SETTINGS, fill)
    (small_disk / "filler").unlink()
    assert resume(prepared, small_disk / "run") == (5, unbroken)


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_checkpoint_is_refused(prepared, tmp_path, kept):
    with pytest.raises(KeyboardInterrupt):
        train_here(prepared, tmp_path, SETTINGS, interrupt_after(5))
    checkpoint = tmp_path / "checkpoints/latest.pt"
    os.truncate(checkpoint, int(kept * checkpoint.stat().st_size))
    with pytest.raises(NeurJudgeError, match=r"latest\.pt is damaged"):
        resume(prepared, tmp_path)


def test_a_truncated_best_model_is_not_published(prepared, tmp_path):
    def cut(event):
        if isinstance(event, PhaseEnded):
            for weights in tmp_path.glob("checkpoints/best-*/weights.safetensors"):
                os.truncate(weights, 1000)

    with pytest.raises(NeurJudgeError, match="damaged"):
        train_here(prepared, tmp_path, SETTINGS, cut)
    assert not (tmp_path / "model").exists() and (tmp_path / "checkpoints/latest.pt").exists()


def test_a_truncated_data_file_is_refused(cases_file, tmp_path):
    prepared = prepare_here(cases_file, tmp_path / "data")
    os.truncate(tmp_path / "data" / prepared.files("train")[0], 500)
    with pytest.raises(NeurJudgeError, match="prepare it again"):
        train_here(prepared, tmp_path / "run", tiny_settings())


def test_a_loss_that_stops_being_finite_keeps_the_last_good_checkpoint(prepared, unbroken, tmp_path):
    learn = loop.Learner.learn

    def poisoned(learner, step):
        if learner.steps_done == 9:
            next(reversed(list(learner.network.parameters()))).data.fill_(torch.nan)
        return learn(learner, step)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(NeurJudgeError, match="finite by step 10"):
        patch.setattr(loop.Learner, "learn", poisoned)
        train_here(prepared, tmp_path, SETTINGS)
    assert resume(prepared, tmp_path) == (5, unbroken)


def test_too_little_memory_shows_before_the_first_step(prepared, tmp_path, monkeypatch):
    forward, events = NeurJudge.forward, []

    def greedy(network, facts, *more):
        torch.empty(2**60 * (facts.ids.numel() > 2000), dtype=torch.uint8)
        return forward(network, facts, *more)

    monkeypatch.setattr(NeurJudge, "forward", greedy)
    with pytest.raises(NeurJudgeError, match=r"trial batch of 16 × 160 .* Lower train\.batch_tokens"):
        train_here(prepared, tmp_path, SETTINGS, events.append)
    assert not any(isinstance(event, Stepped) for event in events)
    assert train_here(
        prepared, tmp_path, tiny_settings(*GRU, "train.batch_tokens=2000", "train.max_steps=2")
    )[0].finished


def test_the_trial_batch_changes_nothing(prepared, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "rehearse", lambda *_: None)
    assert resume(prepared, tmp_path) == (0, unbroken)
