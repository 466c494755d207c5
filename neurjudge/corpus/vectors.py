"""Word vectors for the GRU: word2vec on the training split, or a file that the user names."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurjudge.config.settings import EncoderSettings
from neurjudge.corpus.prepared import Prepared
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.progress import Progress
from neurjudge.storage import Location

# Small sets need more passes than word2vec's usual five, and CAIL-big needs only one.
_CASES_TO_SEE, _MOST_PASSES = 1_000_000, 10
_MIN_COUNT, _MOST_WORDS = 3, 300_000


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    vectors: NDArray[np.float32]  # [words, size]


@dataclass
class _TrainingWords:
    """Streams the training split as often as gensim asks."""

    data: Prepared
    passes: int
    progress: Progress
    seen: int = 0

    def __iter__(self) -> Iterator[list[str]]:
        total = (self.passes + 1) * self.data.manifest.count("train")  # one more pass counts the words
        for name in self.data.files("train"):
            for batch in self.data.table([name], ["words"]).to_batches(1024):
                yield from batch["words"].to_pylist()
                self.seen += len(batch)
                self.progress.advance("Word vectors", self.seen, total)


def word_vectors(
    data: Prepared, settings: EncoderSettings, cache: Location, progress: Progress
) -> WordVectors:
    """Trained ones are kept under `cache`, so that later runs on the same cases start from the same."""
    if settings.vectors:
        return _read_file(settings.vectors)
    manifest = data.manifest
    words = manifest.segmenter + "-masked" * manifest.mask
    kept = cache / f"vectors-{manifest.fingerprint}-{words}-{settings.vector_size}.npz"
    if kept.exists():
        with np.load(kept.open()) as saved:
            return WordVectors(saved["words"].tobytes().decode().split("\n"), saved["vectors"])

    trained = _train(data, settings.vector_size, progress)
    content = io.BytesIO()
    np.savez(
        content, words=np.frombuffer("\n".join(trained.words).encode(), np.uint8), vectors=trained.vectors
    )
    with kept.create() as file:
        file.write(content.getbuffer())
    return trained


def _gensim() -> Any:
    try:
        from gensim import models
    except ModuleNotFoundError as error:
        raise NeurJudgeError(
            "A GRU's word vectors need gensim, which pip does not install. "
            "In NeurJudge's checkout, run: python scripts/install_gensim.py"
        ) from error
    return models


def _train(data: Prepared, size: int, progress: Progress) -> WordVectors:
    passes = min(_MOST_PASSES, max(1, _CASES_TO_SEE // data.manifest.count("train")))
    model = _gensim().Word2Vec(
        _TrainingWords(data, passes, progress),
        vector_size=size,
        sg=1,
        min_count=_MIN_COUNT,
        max_final_vocab=_MOST_WORDS,
        epochs=passes,
        workers=min(16, os.cpu_count() or 1),
    )
    return WordVectors(model.wv.index_to_key, model.wv.vectors)


def _read_file(name: str) -> WordVectors:
    try:
        with Location.parse(name).local_path() as path:
            loaded = _gensim().KeyedVectors.load_word2vec_format(
                str(path), binary=".bin" in path.suffixes, encoding="utf-8", limit=_MOST_WORDS
            )
    except (OSError, ValueError, EOFError) as error:
        raise NeurJudgeError(
            f"Cannot read word vectors from {name}: {first_line(error)}. "
            "Give word2vec's text format in UTF-8, or its binary format as a .bin file."
        ) from error
    present = [
        place for place, word in enumerate(loaded.index_to_key) if word is not None
    ]  # repeats leave gaps
    return WordVectors([loaded.index_to_key[place] for place in present], loaded.vectors[present])
