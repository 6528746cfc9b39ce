"""A conditional logit: one weight for each feature, shared by all concepts."""

import numpy as np

_RIDGE = 0.5  # keeps the weights finite where few trials are all right, or all wrong
_MOST_STEPS = 40


def probabilities(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(trials, columns), from weights (f,) and features (f, trials, columns)."""
    logits = np.einsum("f,ftc->tc", weights.astype(features.dtype), features)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit(features: np.ndarray, truths: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """The likeliest weights for the true columns `truths` (trials,), by Newton's method."""
    size, trials = len(features), np.arange(len(truths))
    wanted, flat = features[:, trials, truths].sum(axis=1, dtype=float), features.reshape(size, -1)

    def loss(weights: np.ndarray, shares: np.ndarray) -> float:
        surprise = -np.log(shares[trials, truths].astype(float) + 1e-300).sum()
        return float(surprise + _RIDGE * weights @ weights / 2)

    weights = np.zeros(size) if start is None else start
    shares = probabilities(weights, features)
    for _ in range(_MOST_STEPS):
        means = np.einsum("ftc,tc->ft", features, shares).astype(float)
        slope = wanted - means.sum(axis=1) - _RIDGE * weights
        curvature = (flat * shares.ravel()) @ flat.T - means @ means.T + _RIDGE * np.eye(size)
        step = np.linalg.solve(curvature, slope)
        if step @ slope < 1e-2:
            break
        before = loss(weights, shares)
        for halvings in range(20):  # far from the optimum, a whole step overshoots
            tried = weights + step / 2**halvings
            if loss(tried, shares := probabilities(tried, features)) < before:
                break
        weights = tried
    return weights
