"""A tokenizer that reads each frequent phrase and each amount as one token.

Ids are the base tokenizer's, then one for each phrase, then those of `amount_tokens`.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurjudge.amount_tokens import AMOUNT_ID_COUNT, AMOUNT_KINDS, encode_amount
from neurjudge.corpus.quantities import Amount, amounts
from neurjudge.corpus.tokenizing import Ids, PieceTokenizer, Tokenizer
from neurjudge.storage import Location

PHRASES_FILE = "phrases.json"
Phrase = tuple[int, ...]  # ids of the base tokenizer


class PhraseTokenizer(Tokenizer):
    """Replaces the longest phrase at each position, from left to right."""

    column = "tokens"
    unit = "tokens"

    def __init__(self, base: PieceTokenizer, phrases: Sequence[Sequence[int]]) -> None:
        self.base, self.phrases = base, [tuple(phrase) for phrase in phrases]
        self.opening, self.closing = base.opening, base.closing
        self.first_amount_id = base.size + len(self.phrases)
        self._separator_id = self.first_amount_id + AMOUNT_ID_COUNT

    def __reduce__(self) -> tuple[type[Self], tuple[PieceTokenizer, list[Phrase]]]:
        return type(self), (self.base, self.phrases)

    @classmethod
    def load(cls, directory: Location, base: PieceTokenizer) -> Self:
        return cls(base, (directory / PHRASES_FILE).read_json())

    @property
    def fingerprint(self) -> str:
        """A digest of the phrases, without the base tokenizer."""
        return hashlib.sha256(self.serialize_phrases().encode()).hexdigest()[:16]

    def serialize_phrases(self) -> str:
        return json.dumps(self.phrases, separators=(",", ":"))

    def save(self, folder: Path) -> None:
        self.base.save(folder)
        (folder / PHRASES_FILE).write_text(self.serialize_phrases(), "utf-8")

    def get_added_token_sources(self) -> list[Sequence[int]]:
        """Return the base ids from which each phrase's embedding starts, then each amount kind's."""
        return [*self.phrases, *self.base.split(list(AMOUNT_KINDS.values())).to_pylist()]

    def split(self, texts: Sequence[str]) -> pa.Array:
        ids, _ = self._merge_phrases(self._tokenize_around_amounts(texts))
        is_separator = ids == self._separator_id
        ends = np.flatnonzero(is_separator)
        offsets = np.concatenate([[0], ends - np.arange(len(ends))]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, ids[~is_separator])

    def spell(self, text: str) -> list[str]:
        spans, found = split_at_amounts(text)
        units = self.base.spell(spans[0])
        for amount, span in zip(found, spans[1:], strict=True):
            units += [text[amount.start : amount.end], *self.base.spell(span)]
        _, starts = self._merge_phrases(self._tokenize_around_amounts([text]))
        return ["".join(units[start:end]) for start, end in pairwise(starts)]

    def _look_up(self, units: pa.Array) -> Ids:
        return np.asarray(units)

    def _tokenize_around_amounts(self, texts: Sequence[str]) -> Ids:
        """Return the base and amount ids of all `texts`, with a separator after each text."""
        all_spans, inserted_ids = [], []
        for text in texts:
            spans, found = split_at_amounts(text)
            all_spans += spans
            inserted_ids += [self.first_amount_id + encode_amount(a.kind, a.size) for a in found]
            inserted_ids.append(self._separator_id)
        tokens = self.base.split(all_spans)
        ends = np.cumsum(np.asarray(pc.list_value_length(tokens)))
        return np.insert(np.asarray(pc.list_flatten(tokens)), ends, inserted_ids)

    def _merge_phrases(self, ids: Ids) -> tuple[Ids, list[int]]:
        """Return the merged ids, and the position in `ids` at which each starts."""
        root_children, edge_keys, edge_targets, node_ids = self._trie
        merged_ids, lengths = ids.copy(), np.ones(len(ids), np.int8)
        # All positions walk the trie together. No walk passes the last id, which is a separator.
        positions = np.flatnonzero(root_children[ids])
        nodes, length = root_children[ids[positions]], 1
        while len(positions):
            keys = nodes * len(root_children) + ids[positions + length]
            edges = np.searchsorted(edge_keys, keys)
            matches = edge_keys[edges] == keys
            positions, nodes, length = positions[matches], edge_targets[edges[matches]], length + 1
            complete = node_ids[nodes] > 0
            merged_ids[positions[complete]], lengths[positions[complete]] = node_ids[nodes[complete]], length

        starts, position, strides = [], 0, lengths.tobytes()
        while position < len(strides):
            starts.append(position)
            position += strides[position]
        return merged_ids[starts], starts

    @cached_property
    def _trie(self) -> tuple[Ids, Ids, Ids, Ids]:
        """The root's child for each id, the sorted edge keys, their targets, and each node's phrase id."""
        id_count, children = self._separator_id + 1, dict[int, int]()
        phrase_nodes = []
        for phrase in self.phrases:
            node = 0
            for token_id in phrase:
                node = children.setdefault(node * id_count + token_id, len(children) + 1)
            phrase_nodes.append(node)
        node_ids = np.zeros(len(children) + 1, np.int32)
        node_ids[phrase_nodes] = np.arange(self.base.size, self.first_amount_id)
        keys, targets = np.array([*sorted(children.items()), (2**62, 0)]).T.copy()  # the last bounds a search
        root_children = np.zeros(id_count, np.int64)
        root_children[keys[keys < id_count]] = targets[keys < id_count]
        return root_children, keys, targets, node_ids


SubwordTokenizer = PieceTokenizer | PhraseTokenizer


def split_at_amounts(text: str) -> tuple[list[str], list[Amount]]:
    """Return the n + 1 spans around the n amounts of `text`, and those amounts, without overlaps."""
    spans, found, position = [], [], 0
    for amount in sorted(amounts(text), key=lambda amount: amount.start):
        if amount.start >= position:
            spans.append(text[position : amount.start])
            found.append(amount)
            position = amount.end
    return [*spans, text[position:]], found
