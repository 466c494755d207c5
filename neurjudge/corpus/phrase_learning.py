"""Learns phrases from training facts, as BPE merges over the base tokenizer's ids."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
import tokenizers

from neurjudge.corpus.name_boundaries import split_around_names
from neurjudge.corpus.phrases import Phrase, PhraseTokenizer, split_at_amounts
from neurjudge.corpus.tokenizing import PieceTokenizer

MAX_PHRASE_LENGTH = 8  # in base tokens
MIN_OCCURRENCES = 5
_FIRST_CODE_POINT = 0x10000  # the BPE trainer reads text, so each base id becomes one character


def get_sample_size(phrase_count: int) -> int:
    """Return how many training cases to learn from. Twice as many save under 1% more tokens."""
    return max(2000, phrase_count * 5 // 4)


def learn_phrases(facts: Sequence[str], base: PieceTokenizer, phrase_count: int) -> PhraseTokenizer:
    """Return a tokenizer with at most `phrase_count` phrases of the preprocessed `facts`."""
    span_counts = Counter(
        span
        for fact in facts
        # Once for each fact, so that what one case repeats does not look frequent.
        for span in set(split_around_names("。".join(split_at_amounts(fact)[0])))
    )
    return PhraseTokenizer(base, _train_bpe(span_counts, base, phrase_count) if span_counts else [])


def _train_bpe(span_counts: Counter[str], base: PieceTokenizer, merge_count: int) -> list[Phrase]:
    tokens = base.split(list(span_counts))
    code_points = np.asarray(pc.list_flatten(tokens)).astype("<u4") + _FIRST_CODE_POINT
    text, ends = code_points.tobytes().decode("utf-32-le"), np.cumsum(pc.list_value_length(tokens)).tolist()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=len(np.unique(code_points)) + merge_count,
        min_frequency=MIN_OCCURRENCES,
        max_token_length=MAX_PHRASE_LENGTH + 1,  # an exclusive bound
        show_progress=False,
    )
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE())
    spans = zip([0, *ends[:-1]], ends, span_counts.values(), strict=True)
    bpe.train_from_iterator(([text[start:end]] * count for start, end, count in spans), trainer)
    return sorted(
        tuple(ord(character) - _FIRST_CODE_POINT for character in merged)
        for merged in bpe.get_vocab()
        if 1 < len(merged) <= MAX_PHRASE_LENGTH
    )
