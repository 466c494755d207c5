import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from neurjudge import Judge
from neurjudge.amount_tokens import AMOUNT_ID_COUNT, AMOUNT_KINDS, BIN_COUNT, encode_amount
from neurjudge.config.loading import load_settings, preset_names
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.phrase_learning import MAX_PHRASE_LENGTH, learn_phrases
from neurjudge.corpus.phrases import PhraseTokenizer
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.folder import load_model
from neurjudge.runtime.auditing import audit
from neurjudge.training.labelling import describe_labels
from neurjudge.training.run import Run
from tests.support import (
    PHRASE_COUNT,
    TOKENIZER,
    new_model,
    prepare_here,
    record,
    tiny_settings,
    write_cases,
)

PHRASE_TEXTS = ["被告", "被告人某", "告人", "人某某某", "某某"]
PHRASES = PhraseTokenizer(TOKENIZER, TOKENIZER.split(PHRASE_TEXTS).to_pylist())
VOCABULARY = {index: token for token, index in json.loads(TOKENIZER.definition)["model"]["vocab"].items()}


def get_phrase_texts(tokenizer):
    return ["".join(VOCABULARY[index].removeprefix("##") for index in phrase) for phrase in tokenizer.phrases]


@given(st.lists(st.text("被告人某,", max_size=12), max_size=4))
def test_split_takes_the_longest_phrase_from_the_left_within_each_text(texts):
    for text, ids in zip(texts, PHRASES.split(texts).to_pylist(), strict=True):
        expected_units, expected_ids, rest = [], [], text
        while rest:
            unit = max([rest[0], *(phrase for phrase in PHRASE_TEXTS if rest.startswith(phrase))], key=len)
            if len(unit) > 1:
                expected_ids.append(TOKENIZER.size + PHRASE_TEXTS.index(unit))
            else:
                expected_ids += TOKENIZER.split([unit]).to_pylist()[0]
            expected_units.append(unit)
            rest = rest[len(unit) :]
        assert (PHRASES.spell(text), ids) == (expected_units, expected_ids)


@pytest.mark.parametrize(
    ("written", "kind", "value"),
    [
        ("3000元", "money", 3000),
        ("三千余元", "money", 3000),
        ("30万元", "money", 300_000),
        ("0元", "money", 0),
        ("999999999999999亿元", "money", 1e23),
        ("150mg/100ml", "alcohol", 150),
        ("每100毫升血液中含酒精150毫克", "alcohol", 150),
        ("1.5公斤", "weight", 1500),
    ],
)
def test_split_reads_an_amount_as_one_token(written, kind, value):
    offset = encode_amount(kind, value)
    assert PHRASES.spell(f"被告{written}某某") == ["被告", written, "某某"]
    assert PHRASES.split([written]).to_pylist() == [[PHRASES.first_amount_id + offset]]
    assert offset < AMOUNT_ID_COUNT and list(AMOUNT_KINDS)[offset // BIN_COUNT] == kind


def test_embeddings_start_from_their_characters_and_vary_smoothly_with_the_amount(prepared):
    model = new_model(prepared, tiny_settings())
    encoder, tokenizer = model.network.encoder, model.tokenizer
    table = encoder.word_vectors.detach()
    centre, phrase = table[: TOKENIZER.size].mean(0), list(tokenizer.phrases[0])
    assert_close(table[TOKENIZER.size], centre + (table[phrase] - centre).sum(0) / len(phrase) ** 0.5)
    assert_close(encoder.embed_tokens(torch.tensor(phrase)), table[phrase])

    ids = tokenizer.split(["3000元3200元1万元30万元"]).to_pylist()[0]
    first, *others = encoder.embed_tokens(torch.tensor(ids)).detach()
    near, middle, far = (float((other - first).norm()) for other in others)
    assert 0 < 10 * near < middle < far


@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "王小虎",
        "张伟",
        "高峰",
        "宁静",
        "于建国",
        "向阳光",
        "欧阳明月",
        "仇大千",
        "许文明",
        "阿卜杜热合曼",
        "smith",
    ],
)
@pytest.mark.parametrize("role", ["被告人", "被害人", "证人", "审判员"])
def test_learn_phrases_never_learns_a_name(name, role, mask):
    text = f"经审理查明,{role}{name}在现场,后{name}与他人发生争执,{name}的电话是13912345678。"
    facts = [as_read(text, mask)] * 30
    texts = get_phrase_texts(learn_phrases(facts, TOKENIZER, 500))
    assert any("发生" in phrase for phrase in texts) and max(map(len, texts)) <= MAX_PHRASE_LENGTH
    assert [phrase for phrase in texts if name[:2] in phrase or "39" in phrase] == []


def test_learn_phrases_finds_no_real_defendant_and_halves_unseen_cases(real_data):
    records = list(map(json.loads, (real_data / "cail13k/train.jsonl").read_bytes().splitlines()[::3]))
    facts = [as_read(clean_fact(each["fact"]), True) for each in records]
    tokenizer = learn_phrases(facts[::10] + facts[1::2], TOKENIZER, 4000)
    lengths = [each.encode(facts[2::10], 500).lengths.mean() for each in (tokenizer, TOKENIZER)]
    assert lengths[0] < 0.6 * lengths[1]

    names = Counter(name for each in records for name in each["meta"].get("criminals", []))
    full_names = [name for name in names if len(name) > 1 and name.isalpha() and "某" not in name]
    unmasked = learn_phrases([clean_fact(each["fact"]) for each in records], TOKENIZER, 4000)
    texts = "\n".join(get_phrase_texts(unmasked))
    assert len(full_names) > 20 and [name for name in full_names if name in texts] == []


def test_prepare_learns_from_the_training_split_only(tmp_path):
    for split, act in (("train", "盗窃手机"), ("valid", "驾驶轿车"), ("test", "贩卖毒品")):
        write_cases(tmp_path / f"raw/{split}.jsonl", [record(f"被告人{act},{n}次") for n in range(30)])
    prepared = prepare_here(tmp_path / "raw", tmp_path / "out", phrase_count=50)
    texts = "".join(get_phrase_texts(prepared.load_tokenizer(TOKENIZER)))
    assert "盗窃手机" in texts and "驾驶" not in texts and "毒品" not in texts


def test_prepare_stores_the_tokens_that_prediction_computes(prepared):
    tokenizer = pickle.loads(pickle.dumps(prepared.load_tokenizer(TOKENIZER)))
    table = prepared.table(prepared.files("test"), ["fact", "tokens"])
    facts = [as_read(fact, True) for fact in table["fact"].to_pylist()]
    assert table["tokens"].to_pylist() == [tokenizer.split([fact]).to_pylist()[0] for fact in facts]
    assert np.mean(tokenizer.encode(facts, 500).lengths) < 0.8 * np.mean(TOKENIZER.encode(facts, 500).lengths)


def test_prepare_gives_the_same_phrases_from_any_chunks_or_from_prepared_data(cases_file, prepared, tmp_path):
    chunked = prepare_here(cases_file, tmp_path / "chunked", chunk_bytes=4096, phrase_count=PHRASE_COUNT)
    plain = prepare_here(prepared.folder, tmp_path / "plain")
    again = prepare_here(plain.folder, tmp_path / "again", phrase_count=PHRASE_COUNT)
    assert chunked.manifest.phrases == again.manifest.phrases == prepared.manifest.phrases
    assert plain.manifest.phrases is None and plain.load_tokenizer(TOKENIZER) is TOKENIZER
    assert prepare_here(prepared.folder, tmp_path / "unused", phrase_count=PHRASE_COUNT) == prepared


def test_prepare_keeps_a_trained_models_phrases_for_fine_tuning(model_folder, tmp_path):
    tokenizer = load_model(model_folder).tokenizer
    other_cases = write_cases(tmp_path / "other.jsonl", fictional_cases(60, 1))
    learned = prepare_here(other_cases, tmp_path / "learned", phrase_count=PHRASE_COUNT)
    inherited = prepare_here(learned.folder, tmp_path / "inherited", tokenizer, phrase_count=PHRASE_COUNT)
    assert learned.manifest.phrases != inherited.manifest.phrases == tokenizer.fingerprint


def test_too_few_cases_for_any_phrase_still_read_amounts():
    tokenizer = learn_phrases(["甲3000元"], TOKENIZER, 100)
    assert tokenizer.phrases == [] and tokenizer.spell("甲乙3000元") == ["甲", "乙", "3000元"]


def test_changed_phrases_are_refused(prepared, model_folder, tmp_path):
    shutil.copytree(model_folder, tmp_path / "model")
    (tmp_path / "model/phrases.json").write_text("[[5,6]]")
    with pytest.raises(NeurJudgeError, match="its phrases are not those of model"):
        Judge.load(tmp_path / "model")

    data = prepare_here(prepared.folder, tmp_path / "data", phrase_count=7)
    (tmp_path / "data/phrases.json").unlink()
    with pytest.raises(NeurJudgeError, match=r"phrases\.json is missing or changed"):
        data.load_tokenizer(TOKENIZER)

    run, labels = Run(data.folder.parent), describe_labels(prepared.manifest)
    shutil.rmtree(tmp_path / "model")
    run.claim(tiny_settings(), prepared.manifest, labels)
    run.save_checkpoint({}, None)
    with pytest.raises(NeurJudgeError, match="other phrases"):
        run.claim(tiny_settings(), data.manifest, labels)


def test_the_network_reads_the_amount(judge):
    facts = [
        judge.clerk.fact_of(SAMPLE_FACT.replace("4200元", amount))
        for amount in ("4200元", "四千二百元", "42万元")
    ]
    same, spelled_out, larger = judge.run_network(facts)[-1]
    assert np.allclose(same, spelled_out, atol=1e-5) and not np.allclose(same, larger, atol=1e-4)


def test_audit_counts_tokens_with_the_presets_phrases(cases_file):
    medians = [
        audit(str(cases_file), tiny_settings(*overrides))["splits"]["train"]["length"]["median"]
        for overrides in ([], ["encoder.phrases=0"])
    ]
    assert medians[0] < 0.8 * medians[1]


def test_every_bert_preset_but_the_papers_has_phrases():
    with_phrases = {name for name in preset_names() if load_settings(name).encoder.phrases}
    assert with_phrases == {"demo", "bert-cpu", "small", "big"}
    assert len({load_settings(name).encoder.phrases for name in with_phrases - {"demo"}}) == 1
