"""The peers of `neurjudge predict`: what a user would write to judge a file of facts.

python -m benchmarks.plain_predict svm.pickle|ENCODER FACTS.jsonl
"""

import json
import pickle
import sys
from itertools import islice
from pathlib import Path


def judge_with_svm(saved: str, facts: list[str]) -> None:
    features, classifiers = pickle.loads(Path(saved).read_bytes())
    remaining = iter(facts)
    while block := list(islice(remaining, 10_000)):
        inputs = features.transform(block)
        for labels in zip(*(classifier.predict(inputs).tolist() for classifier in classifiers), strict=True):
            print(json.dumps(labels))


def judge_with_pipeline(encoder: str, facts: list[str]) -> None:
    from transformers import pipeline

    classify = pipeline("text-classification", encoder, device="cpu")
    for answer in classify(sorted(facts, key=len), batch_size=16, truncation=True, max_length=500):
        print(json.dumps(answer))


if __name__ == "__main__":
    model, file = sys.argv[1:]
    judge = judge_with_svm if model.endswith(".pickle") else judge_with_pipeline
    judge(model, [json.loads(line)["fact"] for line in Path(file).read_bytes().splitlines()])
