"""Training time to the same validation score: two layers of Chinese BERT, ours against the Trainer's.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.race [--trainer-steps N] [--steps N [N ...]]

The Trainer runs once. Ours then makes ever longer runs, each with its own schedule, until one scores as well.
The score is the charge's accuracy, which is all that the Trainer learns, and ours is the network's own, with
no blend. Both sides get the rate, batch and 500 tokens of the preset bert-cpu. Only training is timed.
"""

import argparse
import tempfile

import torch
import transformers

from benchmarks.plain_server import ENCODER, MAX_TOKENS
from benchmarks.plain_trainer import collate, train_with_trainer
from benchmarks.sample import sample_cases, sample_path
from benchmarks.stopwatch import Stopwatch
from neurjudge import Judge
from neurjudge.cases import Case
from neurjudge.config.loading import load_settings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.runtime.training import train


def trainers_run(steps: int) -> tuple[float, float]:
    """Seconds and accuracy."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER, do_lower_case=True)
    charges: dict[str, int] = {}
    learning, checking = (
        [
            {
                "input_ids": tokenizer(
                    clean_fact(case.fact), truncation=True, max_length=MAX_TOKENS
                ).input_ids,
                "labels": charges.setdefault(case.verdict.charges[0], len(charges)),
            }
            for case in sample_cases(f"cail10k/{split}.jsonl")
            if case.verdict
        ]
        for split in ("train", "valid")
    )
    torch.manual_seed(0)
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_labels=len(charges), num_hidden_layers=2
    )
    ours = load_settings("bert-cpu").train
    schedule = {"learning_rate": ours.encoder_rate, "warmup_steps": int(ours.warmup * steps)}
    seconds = train_with_trainer(classifier, learning, steps, ours.batch_size, True, 0, **schedule)
    with torch.inference_mode():
        batches = (collate([case]) for case in checking)
        right = [bool(classifier.eval()(**batch).logits.argmax() == batch["labels"]) for batch in batches]
    return seconds, 100 * sum(right) / len(right)


def our_run(steps: int) -> tuple[float, float]:
    settings = [f"train.max_steps={steps}", "model.blend=false"]
    with tempfile.TemporaryDirectory() as folder:
        watch = Stopwatch()
        model = train(str(sample_path("cail10k")), folder, "bert-cpu", settings, progress=watch).model
        judge = Judge(Judge.load(model).model.network_alone())
    right = [
        bool(judgment.charges) and judgment.charges[0].name == case.verdict.charges[0]
        for case, judgment in judge.judge(sample_cases("cail10k/valid.jsonl"))
        if isinstance(case, Case) and case.verdict
    ]
    return watch.seconds, 100 * sum(right) / len(right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainer-steps", type=int, default=400)
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 200, 400])
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    allowed, goal = trainers_run(options.trainer_steps)
    print(f"Trainer: {options.trainer_steps} steps in {allowed:.0f} s, {goal:.1f}% on validation", flush=True)
    for steps in options.steps:
        seconds, accuracy = our_run(steps)
        print(f"Ours: {steps} steps in {seconds:.0f} s, {accuracy:.1f}% on validation", flush=True)
        if accuracy >= goal:
            print(f"Ours gets there {allowed / seconds:.1f} times as fast")
            return
    print("None of our runs gets there")


if __name__ == "__main__":
    main()
