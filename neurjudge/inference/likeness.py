"""What makes two cases alike: the network's reading, the charges, the amounts and the circumstances."""

from collections.abc import Sequence

import numpy as np

from neurjudge.inference.measures import RAMP_NAMES, Floats, measure

_SHARES = (0.2, 0.2, 0.5, 0.1)


def case_vectors(
    facts: Sequence[str], pooled: Floats, charges: Floats, feature_names: Sequence[str]
) -> Floats:
    """Of unit length, so that a cosine is the weighted mean of the four parts' cosines."""
    features, is_ramp = measure(facts, feature_names), np.isin(feature_names, RAMP_NAMES)
    ramps, named = features[:, is_ramp], features[:, ~is_ramp]
    angles = ramps * np.pi / 4  # so that a size, and not only its direction, survives the scaling
    amounts, circumstances = np.hstack([np.cos(angles), np.sin(angles)]), np.insert(named, 0, 1, axis=1)
    parts = (pooled, np.sqrt(charges), amounts, circumstances)
    units = [part / np.linalg.norm(part, axis=1, keepdims=True).clip(1e-9) for part in parts]
    return np.hstack(
        [share**0.5 * unit for share, unit in zip(_SHARES, units, strict=True)], dtype=np.float32
    )
