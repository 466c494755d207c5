import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from safetensors.torch import load_file
from torch.testing import assert_close

from neurjudge.config.settings import LossSettings, Settings, TrainSettings
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.corpus.neutral import as_read
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.folder import load_model
from neurjudge.law.own import OwnLaw
from neurjudge.model.texts import Texts
from neurjudge.training import loop
from neurjudge.training.batching import Loader
from neurjudge.training.dealing import deal_steps, split_evenly
from neurjudge.training.labelling import describe_labels
from neurjudge.training.plain_path import Batch
from neurjudge.training.step import Learner, Step, rate_factor
from tests.support import (
    GRU,
    new_model,
    one_hot_targets,
    prepare_here,
    random_texts,
    record,
    small_network,
    tiny_settings,
    train_here,
    write_cases,
)

FACTS = random_texts([17, 4, 30, 2, 9])


def gradients(groups, label_refresh=0, weights=(1, 1, 1)):
    network, targets = small_network(), one_hot_targets(len(FACTS))
    batches = [Batch(Texts.pad([FACTS[i] for i in rows]), tuple(t[rows] for t in targets)) for rows in groups]
    train = TrainSettings(label_refresh=label_refresh, precision="float32")
    settings = Settings(loss=LossSettings(weights), train=train)
    Learner(network, settings, 10).accumulate(Step(batches, len(FACTS)))
    return {name: parameter.grad for name, parameter in network.named_parameters()}


def as_one_of_two(rank, folder, prepared):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if os.uname().sysname == "Darwin" else "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    unequal = [[[0], [2, 4], [3]], [[1]]][rank]
    torch.save([gradients(unequal, refresh) for refresh in (0, 4)], folder / f"{rank}.pt")
    events = []
    train_here(prepared, folder / "run", UNEVEN, events.append)
    torch.save(
        sum(event.cases for event in events if isinstance(event, loop.Stepped)), folder / f"{rank}.seen"
    )
    dist.destroy_process_group()


# One case a step, so that the second rank never has any. The GRU has no dropout of its own.
UNEVEN = tiny_settings(*GRU, "model.dropout=0", "train.batch_size=1", "train.max_steps=12")


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory, prepared):
    folder = tmp_path_factory.mktemp("two")
    new_model(prepared, UNEVEN)  # trains the word vectors that both will read
    torch.multiprocessing.spawn(as_one_of_two, (folder, prepared), nprocs=2)
    return folder


def test_two_workers_give_the_gradient_of_one(two_workers):
    expected = [gradients([[0, 1, 2, 3, 4]], refresh) for refresh in (0, 4)]
    for rank in range(2):
        assert_close(torch.load(two_workers / f"{rank}.pt"), expected, atol=1e-4, rtol=1e-3)


def test_a_worker_without_cases_finishes_and_changes_nothing(two_workers, prepared, tmp_path):
    train_here(prepared, tmp_path, UNEVEN)
    alone, shared = (load_file(run / "model/weights.safetensors") for run in (tmp_path, two_workers / "run"))
    assert_close(shared, alone, atol=1e-4, rtol=1e-3)
    assert torch.load(two_workers / "1.seen") == 12
    assert (
        load_model(two_workers / "run").provenance["validation"]
        == load_model(tmp_path).provenance["validation"]
    )


def test_accumulated_batches_give_the_gradient_of_one():
    assert_close(gradients([[0, 2], [1], [3, 4]]), gradients([[0, 1, 2, 3, 4]]), atol=1e-4, rtol=1e-3)


def test_a_lambda_scales_its_task():
    plain, weighted = gradients([[0, 1, 2, 3, 4]]), gradients([[0, 1, 2, 3, 4]], weights=(1, 0, 3))
    assert_close(weighted["term.weight"], 3 * plain["term.weight"])
    assert not weighted["article.classifier.weight"].any()


@pytest.mark.parametrize("sampling", ["grouped", "stratified"])
@pytest.mark.parametrize(("world", "batch_size"), [(1, 16), (2, 7), (3, 2), (5, 64)])
def test_every_case_is_seen_once_an_epoch_on_uneven_shards(prepared, world, batch_size, sampling):
    model = new_model(
        prepared,
        tiny_settings(
            f"train.batch_size={batch_size}",
            "train.epochs=1",
            "train.batch_tokens=400",
            f"train.sampling={sampling}",
        ),
    )
    loader = Loader(prepared, model, window_cases=60)
    assert len(loader.windows) > 1
    path = Learner(model.network, model.settings, 1).path
    ranks = [list(loader.steps(path, 0, rank, world)) for rank in range(world)]
    assert {len(steps) for steps in ranks} == {loader.total_steps}

    batches = [batch for steps in ranks for step in steps for batch in step.batches]
    seen = Counter(
        tuple(ids[mask].tolist())
        for batch in batches
        for ids, mask, target in zip(batch.facts.ids, batch.facts.mask, batch.targets[0], strict=True)
        if target.any()
    )
    facts = model.tokenizer.encode([as_read(case.fact, True) for case in prepared.cases("train")], 160).take()
    assert seen == Counter(tuple(ids.tolist()) for ids in facts)
    assert sum(step.cases for step in ranks[0]) == len(facts)
    assert max(batch.facts.ids.numel() for batch in batches) <= 400


def test_a_resumed_loader_continues_and_epochs_differ(prepared):
    loader = Loader(prepared, new_model(prepared, tiny_settings("train.epochs=2")), window_cases=60)
    whole = [rows.tolist() for _, rows in loader.plan()]
    assert whole[: loader.steps_per_epoch] != whole[loader.steps_per_epoch :]
    for start in (1, loader.steps_per_epoch, loader.total_steps - 2, loader.total_steps):
        assert [rows.tolist() for _, rows in loader.plan(start)] == whole[start:]


def test_steps_hold_similar_lengths_and_ranks_similar_work():
    lengths = np.random.default_rng(0).integers(20, 500, 4096)
    steps = deal_steps(lengths, 128, 16, np.random.default_rng(0))
    assert sum(len(rows) * lengths[rows].max() for rows in steps) < 1.08 * lengths.sum()
    for rows in steps:
        work = [lengths[rows[share]].sum() for share in split_evenly(lengths[rows], 4)]
        assert max(work) < 1.05 * min(work)


def test_several_gold_labels_share_the_target(tmp_path):
    both = [
        record(f"甲{n}盗窃后又打伤他人", ["盗窃", "故意伤害"], [264, 234, 234], life_imprisonment=True)
        for n in range(60)
    ]
    prepared = prepare_here(write_cases(tmp_path / "cases.jsonl", both), tmp_path / "out")
    window, rows = next(Loader(prepared, new_model(prepared, tiny_settings())).plan())
    charges, articles, terms = window.build_targets(rows)
    assert charges[0].tolist() == articles[0].tolist() == [0.5, 0.5]
    assert terms[0].argmax() == 0


def test_the_rate_warms_up_and_decays():
    factors = [rate_factor(step, 10, TrainSettings(warmup=0.2)) for step in range(10)]
    assert factors == [0.5, 1, 1, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125]
    assert {rate_factor(step, 10, TrainSettings(warmup=0, decay="none")) for step in range(10)} == {1}


def test_label_states_are_refreshed_on_schedule():
    learner = Learner(small_network(), Settings(train=TrainSettings(label_refresh=3)), 10)
    states = []
    for _ in range(7):
        learner.learn(Step([Batch(Texts.pad(FACTS), one_hot_targets(5))], 5))
        states.append(learner.labels)
    assert [states[n] is not states[n - 1] for n in range(1, 7)] == [False, False, True, False, False, True]


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(prepared, tmp_path):
    settings = tiny_settings("train.epochs=2", "train.checkpoint_steps=5", "train.label_refresh=4")
    _, unbroken = train_here(prepared, tmp_path / "unbroken", settings)

    def interrupt(event):
        if isinstance(event, loop.Stepped) and event.step == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_here(prepared, tmp_path / "broken", settings, interrupt)
    assert not (tmp_path / "broken/model").exists()
    events = []
    _, resumed = train_here(prepared, tmp_path / "broken", settings, events.append)
    assert events[0].step == 15
    assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0)
    assert load_model(tmp_path / "broken").id == load_model(tmp_path / "unbroken").id
    assert not (tmp_path / "broken/checkpoints").exists()


def test_training_stops_early_and_keeps_the_best_model(prepared, tmp_path, monkeypatch):
    scores, weights = iter([10, 50, 40, 50, 90]), []

    def validate(model, _):
        weights.append(model.network.term.weight.clone())
        return dict.fromkeys(["charge", "article", "term"], {"accuracy": 0, "f1": next(scores)})  # noqa: RUF024

    monkeypatch.setattr(loop, "validate", validate)
    train_here(prepared, tmp_path, tiny_settings("train.validate_steps=2", "train.patience=2"))
    best = load_model(tmp_path)
    assert len(weights) == 4 and best.provenance["step"] == 4
    assert torch.equal(best.network.term.weight, weights[1])


def test_a_loss_that_is_not_finite_stops_the_run(prepared, tmp_path):
    with pytest.raises(NeurJudgeError, match="finite"):
        train_here(prepared, tmp_path, tiny_settings("train.head_rate=1e30", "train.encoder_rate=1e30"))
    assert not (tmp_path / "model").exists()


def test_another_run_in_the_same_folder_is_refused_by_name(prepared, tmp_path):
    settings = tiny_settings("train.max_steps=1")
    run, model = train_here(prepared, tmp_path / "run", settings)
    manifest = prepared.manifest
    run.claim(replace(settings, train=replace(settings.train, batch_tokens=99)), manifest, model.labels)
    with pytest.raises(NeurJudgeError, match=r"train\.max_steps=1, not 2"):
        run.claim(tiny_settings("train.max_steps=2"), manifest, model.labels)
    other = prepare_here(write_cases(tmp_path / "other.jsonl", fictional_cases(99, 1)), tmp_path / "other")
    with pytest.raises(NeurJudgeError, match="other cases"):
        run.claim(settings, other.manifest, model.labels)


def test_a_users_own_model_folder_is_not_overwritten(prepared, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/notes.txt").write_text("mine")
    with pytest.raises(NeurJudgeError, match="not from this run"):
        train_here(prepared, tmp_path, tiny_settings())
    assert (tmp_path / "model/notes.txt").read_text() == "mine"


def test_the_statute_takes_the_place_of_the_summaries(prepared):
    statute = {int(number): f"条文{number}" for number in prepared.manifest.articles}
    labels = describe_labels(prepared.manifest, OwnLaw(statute=statute))
    assert labels.articles[264] == "条文264" and labels.charges["盗窃"].startswith("盗窃")
    with pytest.raises(NeurJudgeError, match="no article 133"):
        describe_labels(prepared.manifest, OwnLaw(statute={264: "条文"}))
