"""Cleaned text into the ids that an encoder reads.

Both tokenizers work in two halves: `split` makes the column that prepared data stores, and `index` turns
that column into ids. Training runs the halves apart, and prediction runs them together.
"""

import hashlib
import json
import string
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tokenizers
from numpy.typing import NDArray

from neurjudge.config.hub import loading_options
from neurjudge.config.settings import EncoderSettings, Segmenter
from neurjudge.corpus.lookup import CharacterLookup
from neurjudge.corpus.segmenting import segment
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.storage import Location

Ids = NDArray[np.integer]
WORDS = pa.list_(pa.string())
TOKENS = pa.list_(pa.int32())
_WORTH_A_TABLE = 256  # texts


@dataclass(frozen=True)
class Sequences:
    """Many texts' ids in one array. A text is cut and framed only when it is asked for."""

    ids: Ids
    offsets: Ids
    opening: Ids
    closing: Ids
    limit: int

    @cached_property
    def full_lengths(self) -> Ids:
        return np.diff(self.offsets) + len(self.opening) + len(self.closing)

    @cached_property
    def lengths(self) -> Ids:
        return np.minimum(self.full_lengths, self.limit)

    def take(self, rows: Ids | None = None) -> list[Ids]:
        chosen = slice(None) if rows is None else rows
        starts = self.offsets[:-1][chosen]
        ends = starts + self.lengths[chosen] - len(self.opening) - len(self.closing)
        return [
            np.concatenate([self.opening, self.ids[start:end], self.closing])
            for start, end in zip(starts, ends, strict=True)
        ]


class Tokenizer(ABC):
    column: str
    unit: str
    opening: Ids = np.zeros(0, np.int32)
    closing: Ids = np.zeros(0, np.int32)

    @abstractmethod
    def split(self, texts: Sequence[str]) -> pa.Array: ...

    @abstractmethod
    def spell(self, text: str) -> list[str]:
        """The text's units as they are written, without the opening and closing marks."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def _look_up(self, units: pa.Array) -> Ids: ...

    def index(self, column: pa.Array | pa.ChunkedArray, limit: int) -> Sequences:
        lengths = np.asarray(pc.list_value_length(column))
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return Sequences(self._look_up(pc.list_flatten(column)), offsets, self.opening, self.closing, limit)

    def encode(self, texts: Sequence[str], limit: int) -> Sequences:
        return self.index(self.split(texts), limit)


class PieceTokenizer(Tokenizer):
    """A BERT-like model's own tokenizer, over unsegmented text."""

    column = "tokens"
    unit = "tokens"

    def __init__(self, definition: str) -> None:
        self.definition = definition
        self._pieces = tokenizers.Tokenizer.from_buffer(definition.encode())
        self._pieces.no_padding()
        self._pieces.no_truncation()
        self._pieces.encode_special_tokens = True  # "[SEP]" in a fact is only text
        probe = self._pieces.encode("a")
        content = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self.opening = np.array(probe.ids[: content[0]], np.int32)
        self.closing = np.array(probe.ids[content[-1] + 1 :], np.int32)

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.definition,)

    @classmethod
    def for_encoder(cls, settings: EncoderSettings) -> Self | None:
        if settings.reads_words:
            return None
        return cls._tiny() if settings.name == "tiny" else cls._pretrained(settings.name)

    @classmethod
    def load(cls, folder: Location) -> Self:
        return cls((folder / "tokenizer.json").read_bytes().decode())

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()[:16]

    @property
    def size(self) -> int:
        return self._pieces.get_vocab_size()

    def split(self, texts: Sequence[str]) -> pa.Array:
        if len(texts) >= _WORTH_A_TABLE and self._lookup:
            return self._lookup.split(texts)
        encodings = self._pieces.encode_batch_fast(list(texts), add_special_tokens=False)
        return pa.array([encoding.ids for encoding in encodings], TOKENS)

    def spell(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self._pieces.encode(text, add_special_tokens=False).offsets]

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_text(self.definition, "utf-8")

    def _look_up(self, units: pa.Array) -> Ids:
        return np.asarray(units)

    @cached_property
    def _lookup(self) -> CharacterLookup | None:
        return CharacterLookup.of(self._pieces)

    @classmethod
    def _pretrained(cls, name: str) -> Self:
        from transformers import AutoTokenizer

        try:
            loaded = AutoTokenizer.from_pretrained(name, **loading_options(name))
            pieces = loaded.backend_tokenizer
        except (OSError, ValueError, AttributeError) as error:
            raise NeurJudgeError(
                f"Cannot load the tokenizer of {name}: {first_line(error)}. "
                "Check encoder.name, or set HF_ENDPOINT to a mirror."
            ) from error
        if set(pieces.encode("人", add_special_tokens=False).ids) <= {loaded.unk_token_id}:
            raise NeurJudgeError(f"The tokenizer of {name} cannot read Chinese. Choose another encoder.name.")
        if loaded.unk_token_id in pieces.encode("A").ids:  # bert-base-chinese has no capitals, yet keeps case
            steps = [tokenizers.normalizers.Lowercase(), pieces.normalizer]
            pieces.normalizer = tokenizers.normalizers.Sequence([step for step in steps if step is not None])
        return cls(pieces.to_str())

    @classmethod
    def _tiny(cls) -> Self:
        """One token for each character of GB 2312, so that nothing needs downloading."""
        latin = string.ascii_lowercase + string.digits
        units = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *latin, *(f"##{c}" for c in latin), *string.punctuation]
        for row, cell in np.ndindex(87, 94):
            with suppress(UnicodeDecodeError):
                units.append(bytes([0xA1 + row, 0xA1 + cell]).decode("gb2312"))
        vocabulary = {unit: number for number, unit in enumerate(units)}
        return cls(tokenizers.BertWordPieceTokenizer(vocabulary).to_str())


class WordTokenizer(Tokenizer):
    """Segmented words, for the GRU. Id 0 is every word outside the vocabulary."""

    column = "words"
    unit = "words"

    def __init__(self, words: Sequence[str], segmenter: Segmenter) -> None:
        self.words, self.segmenter = list(words), segmenter
        self._ids = {word: number for number, word in enumerate(self.words, 1)}

    @classmethod
    def load(cls, folder: Location, segmenter: Segmenter) -> Self:
        return cls(json.loads((folder / "vocabulary.json").read_bytes()), segmenter)

    def split(self, texts: Sequence[str]) -> pa.Array:
        return pa.array(segment(texts, self.segmenter), WORDS)

    def encode(self, texts: Sequence[str], limit: int) -> Sequences:
        """Not through Arrow, whose first array from Python imports pandas: a third of a second."""
        words = segment(texts, self.segmenter)
        ids = np.array([self._ids.get(word, 0) for text in words for word in text], np.int32)
        return Sequences(ids, np.cumsum([0, *map(len, words)]), self.opening, self.closing, limit)

    def spell(self, text: str) -> list[str]:
        return segment([text], self.segmenter)[0]

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.json").write_text(json.dumps(self.words, ensure_ascii=False), "utf-8")

    def _look_up(self, units: pa.Array) -> Ids:
        distinct = pc.unique(units)
        ids = np.array([self._ids.get(word, 0) for word in distinct.to_pylist()], np.int32)
        return ids[np.asarray(pc.index_in(units, distinct))]
