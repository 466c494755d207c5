import json

import torch

from neurjudge import Judge
from neurjudge.cases import Assumption, Case
from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.inference.assuming import Assumptions, mitigation_notes
from neurjudge.inference.description import LabelSet
from neurjudge.law.catalogue import charges, tiers_of, usual_articles
from neurjudge.law.lawful import longest_term
from neurjudge.model.texts import Texts
from tests.support import ARTICLES, CHARGES, random_texts, roughly, small_network


def test_an_assumed_charge_brings_its_article_and_an_assumed_article_its_charge(judge):
    (free,), (by_charge,) = judge.predict(SAMPLE_FACT), judge.predict(SAMPLE_FACT, charge="抢劫罪")
    assert (free.charges[0].name, free.assumed) == ("盗窃", None)
    assert by_charge.to_dict()["charges"] == [{"name": "抢劫", "probability": 1.0}]
    assert by_charge.articles[0].number == 263 and by_charge.alternative_charges == ()
    assert by_charge.to_dict()["assumed"] == {"charge": "抢劫"}
    assert judge.predict(SAMPLE_FACT, article=263)[0].charges[0].name == "抢劫"


def test_the_chain_separates_the_fact_by_the_assumed_labels():
    network, facts = small_network().eval(), Texts.pad(random_texts([9]))
    free = network(facts)
    nothing = [torch.zeros(1, count, dtype=torch.bool) for count in (CHARGES, ARTICLES)]
    assert all(map(torch.equal, network(facts, None, nothing).logits, free.logits, strict=True))
    for task in (0, 1):
        ruled_out = [flags.clone() for flags in nothing]
        ruled_out[task][0, free.logits[task].argmax()] = True
        assert not torch.allclose(network(facts, None, ruled_out).logits[2], free.logits[2])


def test_an_assumption_touches_only_its_own_case(judge):
    assumed = [None, Assumption("抢劫"), Assumption("放火"), Assumption(article=9), None]
    judgments = [j for _, j in judge.judge(Case("1", SAMPLE_FACT, assumed=a) for a in assumed)]
    assert (
        judgments[0].to_dict() == judgments[4].to_dict() == roughly(judge.predict(SAMPLE_FACT)[0].to_dict())
    )
    assert "assumed charge" in judgments[2].error and "article 9" in judgments[3].error


def test_the_command_takes_an_assumption(cli, model_folder, judge):
    printed = cli("predict", model_folder, "--text", SAMPLE_FACT, "--assume-article", 263).stdout
    assert json.loads(printed) == judge.predict(SAMPLE_FACT, article=263)[0].to_dict()


def test_robbery_does_not_fall_back_on_the_article_of_snatching():
    assert usual_articles("抢劫") == [263, 269] and usual_articles("放火") == [114, 115]
    assumptions = Assumptions(LabelSet({"抢劫": "", "放火": ""}, {263: "", 267: ""}))
    assert assumptions.rule_out(Assumption("抢劫"), "en")[1].tolist() == [False, True]
    _, articles, notes = assumptions.rule_out(Assumption("放火"), "en")
    assert not articles.any() and "no article for 放火" in notes[0]


def test_a_term_below_the_minimum_gets_a_note():
    assert "36 months" in mitigation_notes(9, 263, "en")[0] and mitigation_notes(5, 263, "en") == []


def test_a_charge_under_a_sub_article_gets_that_ones_range():
    assert longest_term(("危险驾驶",), (133,)) == 6 and longest_term(("交通肇事",), (133,)) == 180
    for name, charge in charges().items():
        if charge.articles and tiers_of(charge.articles[0]):
            assert tiers_of(charge.articles[0], name), name


def test_questions_from_another_models_clerk_are_read_again(judge, gru_folder):
    questions = Judge.load(gru_folder).clerk.read([Case("1", SAMPLE_FACT)])
    assert judge.answer(questions) == judge.predict(SAMPLE_FACT)
