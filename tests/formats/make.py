"""Saves tiny files in today's formats, from fictional cases: python -m tests.formats.make VERSION

Run it once for each new format version, and never again for a released one.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from transformers import AutoConfig, AutoModel, BertTokenizer

from neurjudge import Judge
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.corpus.vectors import word_vectors
from neurjudge.evaluation.exporting import export_int8
from neurjudge.progress import SILENT
from neurjudge.runtime.indexing import index_cases
from neurjudge.storage import Location
from neurjudge.training.building import build_model
from neurjudge.training.finishing import finalize_run
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import fit
from neurjudge.training.run import Run
from tests.support import prepare_here, tiny_settings, write_cases

SMALL = ("encoder.label_tokens=16", "train.epochs=2")


def train(name, data, settings, vocabulary, proceed):
    run, labels = Run(Location.parse(name)), describe_labels(data.manifest)
    run.claim(settings, data.manifest, labels)
    fit(build_model(data, labels, settings, vocabulary), data, run, lambda _: None, proceed)
    if run.is_trained:
        finalize_run(run, data)
    return run


if __name__ == "__main__":
    (folder := Path(__file__).parent / sys.argv[1]).mkdir()
    os.chdir(folder)
    cases = list(fictional_cases(80))
    units = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("人" + SAMPLE_FACT))]
    BertTokenizer({unit: number for number, unit in enumerate(units)}).save_pretrained("draft")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = AutoConfig.for_model("bert", vocab_size=len(units), max_position_embeddings=160, **sizes)
    AutoModel.from_config(config).save_pretrained("draft")

    bert = tiny_settings("encoder.name=draft", *SMALL)
    tokenizer = PieceTokenizer.for_encoder(bert.encoder)
    data = prepare_here(
        write_cases(Path("draft/cases.jsonl"), cases), "data", tokenizer, phrase_count=bert.encoder.phrases
    )
    tokenizer = data.load_tokenizer(tokenizer)
    shutil.move(train("draft/run", data, bert, tokenizer, lambda _: True).model.path, "bert")
    index_cases("bert", str(write_cases(Path("draft/decided.jsonl"), cases[:6])), "index")
    export_int8("bert", "int8", "data")

    gru = tiny_settings("encoder.name=gru", "encoder.gru_size=4", "encoder.vector_size=8", *SMALL)
    train("run", data, gru, word_vectors(data, gru.encoder, Location.parse("run"), SILENT), lambda _: False)
    (best,) = Path("run/checkpoints").glob("best-*")
    judgments = {str(m): Judge.load(m).predict(SAMPLE_FACT)[0].to_dict() for m in ("bert", "int8", best)}
    Path("judgments.json").write_text(json.dumps({"fact": SAMPLE_FACT, "by": judgments}, ensure_ascii=False))
    shutil.rmtree("draft")
