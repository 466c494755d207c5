"""Which cases make a step, and which of them each rank takes."""

import math
from collections.abc import Sequence

import numpy as np

from neurjudge.model.static_batch import StaticShape
from neurjudge.model.texts import Ids

_LENGTH_JITTER = 0.1
_TOKEN_HEADROOM = 1.015  # the mean length of 32,000 cases varies by about 0.5%
_TOKEN_MULTIPLE = 32


def deal_steps(lengths: Ids, count: int, pool: int, random: np.random.Generator) -> list[Ids]:
    """Every row once, in `count` steps of nearly equal size, sorted by length within each `pool` steps."""
    drawn = np.array_split(random.permutation(len(lengths)), count)
    steps: list[Ids] = []
    for first in range(0, count, pool):
        members = drawn[first : first + pool]
        rows = np.concatenate(members)
        steps += np.array_split(rows[np.argsort(lengths[rows], kind="stable")], len(members))
    return [steps[place] for place in random.permutation(count)]


def stratify_steps(lengths: Ids, step_count: int, rng: np.random.Generator) -> list[Ids]:
    """Return every row once, in `step_count` steps with nearly equal numbers of cases and of tokens."""
    jittered = lengths * rng.uniform(1, 1 + _LENGTH_JITTER, len(lengths))  # so that each epoch's steps differ
    steps = _assign_strata(np.argsort(-jittered, kind="stable"), lengths, step_count)
    return [steps[index] for index in rng.permutation(step_count)]


def split_evenly(lengths: Ids, part_count: int) -> list[Ids]:
    """Return indices into `lengths`, longest first, in parts with nearly equal case and token counts."""
    order = np.argsort(-lengths, kind="stable")
    return [order] if part_count == 1 else _assign_strata(order, lengths, part_count)


def plan_static_shape(
    step_lengths: Sequence[Ids], world_size: int, batch_tokens: int, max_length: int, fill: float = 1.0
) -> StaticShape:
    """Return a shape that holds the micro-batches of steps like these, but `fill` times as large.

    `step_lengths` has the case lengths of each step, over all ranks.
    """
    shares = [lengths[rows] for lengths in step_lengths for rows in split_evenly(lengths, world_size)]
    case_count, token_factor = math.ceil(max(map(len, shares)) * fill - 1e-9), fill * _TOKEN_HEADROOM
    share_tokens = max(share.sum() for share in shares) * token_factor
    part_count = min(math.ceil(share_tokens / batch_tokens), case_count)
    part_tokens = max(share[rows].sum() for share in shares for rows in split_evenly(share, part_count))
    token_count = math.ceil(max(part_tokens * token_factor, max_length) / _TOKEN_MULTIPLE) * _TOKEN_MULTIPLE
    return StaticShape(math.ceil(case_count / part_count), token_count, max_length)


def _assign_strata(order: Ids, lengths: Ids, part_count: int) -> list[Ids]:
    """Each run of `part_count` rows in `order` is a stratum, whose longest row goes to the lightest part."""
    totals = np.zeros(part_count, np.int64)
    table = np.full((-(-len(order) // part_count), part_count), -1)
    for index, assigned in enumerate(table):
        rows = order[index * part_count : (index + 1) * part_count]
        rows = rows[np.argsort(-lengths[rows], kind="stable")]
        parts = np.argsort(totals, kind="stable")[: len(rows)]
        assigned[parts] = rows
        totals[parts] += lengths[rows]
    return [column[column >= 0] for column in table.T]
