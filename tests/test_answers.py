"""Lawful labels, several charges, months, calibration and abstaining."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from neurjudge import Judge
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.inference.description import LabelSet
from neurjudge.inference.weighing import Scores, Weigher, interval, softmax
from neurjudge.law import catalogue
from neurjudge.law.lawful import is_lawful, longest_term
from neurjudge.law.terms import DEATH, LIFE, outcome_class
from neurjudge.storage import Location
from neurjudge.training.blending import fit_svm
from neurjudge.training.building import build_model
from neurjudge.training.calibrating import calibrate
from neurjudge.training.finishing import finalize_run
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import fit
from neurjudge.training.run import Run
from neurjudge.training.sampling import Sample, training_sample
from tests.support import GRU, NO_CASE, prepare_here, record, tiny_settings, train_here, write_cases


def with_labels(judge, charges, articles):
    labels = LabelSet(dict.fromkeys(charges, ""), dict.fromkeys(articles, ""))
    return replace(judge.model, labels=labels, blend=None, calibration=None)


def scores_of(*logits):
    logs = [np.log(softmax(np.array(task, np.float32)) + 1e-30) for task in logits]
    return Scores(logs, None, np.zeros(len(logs[0]), bool), None)


def test_lawful_pairs_come_from_the_catalogue():
    assert is_lawful("抢劫", 269) and is_lawful("受贿", 383) and not is_lawful("故意伤害", 134)
    assert is_lawful("自定义罪名", 264) and is_lawful("盗窃", 999)


@pytest.mark.parametrize(
    ("charges", "articles", "longest"),
    [
        (("盗窃",), (264,), LIFE),
        (("抢劫",), (269,), DEATH),
        (("放火",), (114,), 120),
        (("容留他人吸毒",), (357,), 36),
        (("放火",), (115,), DEATH),
        (("失火",), (115,), 84),
        (("串通投标",), (223, 231), 36),
        (("危险驾驶",), (), 6),
        (("容留他人吸毒", "妨害公务"), (354, 277), 72),
        (("交通肇事", "放火"), (133, 114), 240),
        (("自定义罪名",), (999,), DEATH),
    ],
)
def test_the_longest_term(charges, articles, longest):
    assert longest_term(charges, articles) == longest


def test_whatever_the_network_says_the_answer_is_within_the_law(judge):
    weigher = Weigher(with_labels(judge, catalogue.charges(), catalogue.articles()))
    weigher.calibration = replace(weigher.calibration, several=True, charge_presence=np.array([1, 0, 3.0]))
    scores = scores_of(*(np.random.default_rng(n).normal(0, 4, (400, n)) for n in (202, 183, 11)))
    charges, articles = weigher.choose(scores)
    spread = weigher.outcomes(scores, charges.chosen, articles.chosen)
    assert charges.chosen.sum(1).max() > 1 and spread.sum(1) == pytest.approx(1, abs=1e-4)
    for named, cited, terms in zip(charges.chosen, articles.chosen, spread, strict=True):
        names, numbers = np.array(weigher.charges)[named], np.array(weigher.articles)[cited]
        pairs = np.array([[is_lawful(name, number) for number in numbers] for name in names])
        assert pairs.any(0).all() and pairs.any(1).all()
        assert np.flatnonzero(terms).max() == longest_term(tuple(names), tuple(numbers))


def test_a_charge_with_no_lawful_article_gets_none_and_the_paper_presets_ignore_the_law(judge):
    model, scores = with_labels(judge, ["放火", "盗窃"], [264]), scores_of([[9, 0]], [[0]], [[0] * 11])
    assert not Weigher(model).choose(scores)[1].chosen.any()
    assert Weigher(model.network_alone()).choose(scores)[1].chosen.all()


def test_an_interval_leaves_out_its_tails():
    spread = np.zeros((1, DEATH + 1))
    spread[0, [0, 6, 12, 24, DEATH]] = 0.05, 0.3, 0.4, 0.2, 0.05
    assert np.concatenate(interval(spread, 0.1)).tolist() == [6, 24]
    assert np.concatenate(interval(spread, 0.01)).tolist() == [0, DEATH]


def test_calibration_corrects_an_overconfident_network(judge):
    model, chance = with_labels(judge, "甲乙丙丁", [1]), np.random.default_rng(0)
    true = [chance.normal(0, 3, (8000, n)) for n in (4, 1, 11)]
    drawn = [np.eye(t.shape[1], dtype=bool)[(t + chance.gumbel(size=t.shape)).argmax(1)] for t in true]
    in_class = [[term for term in range(DEATH + 1) if outcome_class(term) == n] for n in range(11)]
    outcomes = np.array([chance.choice(in_class[n]) for n in drawn[2].argmax(1)])
    halves = [slice(4000), slice(4000, None)]
    fitting, testing = (scores_of(*(3 * task[half] for task in true)) for half in halves)
    sample = Sample([""] * 4000, *(task[halves[0]] for task in drawn), outcomes[halves[0]])

    weigher = Weigher(model, calibrate(model, fitting, sample, sample))
    charges, articles = weigher.choose(testing)
    confidence, right = charges.chances[charges.chosen], drawn[0][halves[1]][charges.chosen]
    assert np.exp(testing.network[0].max(1)).mean() - right.mean() > 0.1
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.03)
    assert right[confidence >= weigher.calibration.least_confidence].mean() == pytest.approx(0.98, abs=0.012)
    low, high = interval(weigher.outcomes(testing, charges.chosen, articles.chosen), weigher.calibration.tail)
    assert ((low <= outcomes[halves[1]]) & (outcomes[halves[1]] <= high)).mean() == pytest.approx(
        0.8, abs=0.03
    )


def test_the_months_lie_in_their_class_and_interval(judge):
    for judgment in judge.predict([case["fact"] for case in fictional_cases(24, seed=3)]):
        term = judgment.term
        assert outcome_class(term.months) == term.term_class and not judgment.abstain
        assert term.interval[0] <= term.months <= (term.interval[1] or DEATH)


def test_text_that_is_no_case_gets_an_abstention_unless_the_charge_is_assumed(judge):
    (free,), (assumed,) = judge.predict(NO_CASE), judge.predict(NO_CASE, charge="盗窃")
    assert free.abstain and "not sure" in free.notes[0] and not assumed.abstain


def theft(amount, more="", **labels):
    fact = f"被告人周某趁店主不备，将柜台里的首饰偷偷拿走，经鉴定价值{amount}元。{more}"
    return record(fact, **({"months": 6 if amount < 30_000 else 48} | labels))


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Of cases whose term turns on the amount, that have two charges, or that end in life or death."""
    chance, folder = random.Random(0), tmp_path_factory.mktemp("varied")
    cases = fictional_cases(120) + [theft(int(10 ** chance.uniform(3, 6))) for _ in range(200)]
    for n in range(60):
        resisting = {"charges": ["盗窃", "妨害公务"], "articles": [264, 277], "months": 20}
        cases.append(theft(2000 + n, "次日民警依法传唤，其暴力抗拒，咬伤执行职务的民警。", **resisting))
        for how, flag in (("致一人死亡后自首", "life_imprisonment"), ("连杀数人，手段残忍", "death_penalty")):
            cases.append(
                record(f"被告人孙某在{n}号楼持刀行凶，{how}。", ["故意杀人"], [232], 0, **{flag: True})
            )
    data = prepare_here(write_cases(folder / "cases.jsonl", cases), folder / "data")
    return data, Judge.load(train_here(data, folder / "run", tiny_settings(*GRU, "train.epochs=2"))[0].model)


def test_the_term_follows_the_amount_in_digits_or_in_chinese(varied):
    facts = [
        theft(1)["fact"].replace("1元", amount) for amount in ("2000元", "两千元", "200000元", "二十万元")
    ]
    assert [judgment.term.months for judgment in varied[1].predict(facts)] == [6, 6, 48, 48]


def test_a_case_gets_several_charges_where_it_has_them(varied):
    two, one = varied[1].predict(
        [theft(2500, "次日民警依法传唤，其暴力抗拒，咬伤民警。")["fact"], SAMPLE_FACT]
    )
    assert {guess.name for guess in two.charges} == {"盗窃", "妨害公务"} and len(one.charges) == 1
    assert {guess.number for guess in two.articles} == {264, 277}
    assert all(guess.probability > 0.5 for guess in two.charges + two.articles)


def test_life_and_death_have_no_months(varied):
    judge = varied[1]
    (term,) = [judgment.term for judgment in judge.predict("被告人孙某在9号楼持刀行凶，连杀数人，手段残忍。")]
    assert (term.term_class, term.months, term.interval) == (
        0,
        None,
        (None, None),
    ) and term.life != term.death


@pytest.mark.parametrize("share", [0.005, 0.3])
def test_an_svm_of_the_hard_cases_is_the_svm_of_all(share):
    rng = np.random.default_rng(0)
    present = rng.random(4000) < share
    inputs = normalize(rng.normal(size=(4000, 40)) + 1.5 * present[:, None] * (np.arange(40) < 5))
    whole = LinearSVC(class_weight={True: 3, False: 1}, tol=1e-6).fit(inputs, present)
    found = fit_svm(sparse.csr_matrix(inputs), present, 3)
    assert np.abs(found.decision_function(inputs) - whole.decision_function(inputs)).max() < 0.1


def test_only_common_charges_are_thinned_for_the_blend(varied):
    data, judge = varied
    whole, thinned = (training_sample(data, judge.model, most).charges.sum(0) for most in (10_000, 250))
    assert thinned.sum() < whole.sum() and (thinned == whole)[whole < 20].all()


def test_fine_tuning_keeps_the_earlier_blend(varied, tmp_path):
    start, killing = varied[1].model, "被告人孙某在9号楼持刀行凶，致一人死亡后自首。"
    arson = [record(f"被告人甲深夜放火烧毁第{n}间房屋，火势蔓延", ["放火"], [114], 40) for n in range(40)]
    data = prepare_here(
        write_cases(tmp_path / "new.jsonl", fictional_cases(30, 8) + arson), tmp_path / "data"
    )
    settings = tiny_settings(*GRU, "train.max_steps=1")
    model = build_model(data, describe_labels(data.manifest, None, start.labels), settings, start)
    fit(model, data, run := Run(Location.parse(tmp_path / "run")), lambda _: None)
    finalize_run(run, data)
    old, large, new = Judge.load(tmp_path / "run").predict(
        [killing, theft(300_000)["fact"], arson[0]["fact"]]
    )
    assert (old.charges[0].name, old.term.term_class, large.term.months) == ("故意杀人", 0, 48)
    assert new.charges[0].name == "放火"


def test_the_network_alone_is_scored_on_request(cli, prepared, tmp_path):
    train_here(prepared, tmp_path, tiny_settings(*GRU, "train.max_steps=1"))
    blended = json.loads(cli("evaluate", tmp_path, prepared.folder).stdout)
    alone = json.loads(cli("evaluate", tmp_path, prepared.folder, "--network-alone").stdout)
    assert alone["charge"]["accuracy"] < 60 < blended["charge"]["accuracy"]
