"""`demo`: the whole pipeline on fictional cases."""

import json

from neurjudge.corpus.fictional import fictional_cases
from neurjudge.errors import NeurJudgeError
from neurjudge.progress import Progress
from neurjudge.runtime.training import Trained, train
from neurjudge.storage import Location

CASES = "fictional-cases.jsonl"


def demo(out: str, progress: Progress) -> Trained:
    folder = Location.parse(out)
    if folder.exists() and not (folder.is_folder() and (not folder.names() or (folder / CASES).exists())):
        raise NeurJudgeError(f"{folder} holds something other than a demo. Choose a new or empty --out.")
    progress.say("These cases are fictional and the encoder is tiny: the scores say nothing about quality.")
    with (folder / CASES).create() as file:
        for record in fictional_cases(720):
            file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
    return train(str(folder / CASES), out, "demo", address="local", progress=progress)
