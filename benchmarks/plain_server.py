"""The peer of `neurjudge serve`: plain FastAPI around a transformers classifier."""

from typing import Any

import torch
from fastapi import FastAPI
from transformers import AutoModelForSequenceClassification, AutoTokenizer

ENCODER = "google-bert/bert-base-chinese"
MAX_TOKENS = 500


def app() -> FastAPI:
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    classifier = AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=202).eval()
    server = FastAPI()

    @server.post("/v1/predict")
    def predict(body: dict[str, Any]) -> list[int]:
        facts = [case["fact"] for case in body["cases"]]
        inputs = tokenizer(facts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            return classifier(**inputs).logits.argmax(1).tolist()

    @server.get("/healthz")
    def health() -> None:
        """Answers once the classifier has loaded."""

    return server
