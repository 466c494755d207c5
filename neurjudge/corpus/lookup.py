"""BERT's tokenizer over many Chinese texts, several times faster.

It makes each Chinese character and punctuation mark a token of its own. So the library is asked once for
each of those, and once for each distinct run of other characters between them.
"""

import json
import string
from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import tokenizers

_ALONE = [*map(chr, range(0x4E00, 0xA000)), *string.punctuation, *"。、《》"]
_IN_A_RUN = -1


class CharacterLookup:
    def __init__(self, pieces: tokenizers.Tokenizer) -> None:
        self._pieces = pieces
        self._table = np.full(0x110000, _IN_A_RUN, np.int32)
        self._table[list(map(ord, _ALONE))] = pieces.encode("".join(_ALONE), add_special_tokens=False).ids

    @classmethod
    def of(cls, pieces: tokenizers.Tokenizer) -> Self | None:
        """None for any other kind of tokenizer."""
        parts = json.loads(pieces.to_str())
        normalizer = parts["normalizer"] or {}
        steps = [
            step for step in normalizer.get("normalizers", [normalizer]) if step.get("type") != "Lowercase"
        ]
        fits = (
            [(step.get("type"), step.get("handle_chinese_chars")) for step in steps]
            == [("BertNormalizer", True)]
            and (parts["pre_tokenizer"] or {}).get("type") == "BertPreTokenizer"
            and parts["model"]["type"] == "WordPiece"
            and all(token["special"] for token in parts["added_tokens"])
        )
        return cls(pieces) if fits else None

    def split(self, texts: Sequence[str]) -> pa.Array:
        joined = ",".join(["", *texts, ""])  # the commas keep a run within its text
        commas = np.cumsum([0, *(len(text) + 1 for text in texts)])
        ids = self._table[np.frombuffer(joined.encode("utf-32-le"), np.uint32)]
        starts, ends = (np.flatnonzero(np.diff(ids == _IN_A_RUN)) + 1).reshape(-1, 2).T
        runs = [joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        distinct = list(set(runs))
        encodings = self._pieces.encode_batch_fast(distinct, add_special_tokens=False)
        known = {run: encoding.ids for run, encoding in zip(distinct, encodings, strict=True)}

        counts = (ids != _IN_A_RUN).astype(np.int64)  # of tokens, at each character
        counts[starts], counts[commas] = [len(known[run]) for run in runs], 0
        tokens = np.repeat(ids, counts)
        tokens[tokens == _IN_A_RUN] = list(chain.from_iterable(map(known.__getitem__, runs)))
        return pa.ListArray.from_arrays(np.cumsum(counts)[commas].astype(np.int32), tokens)
