"""Telling noise from the kind of evidence that a calibration was made on.

The probabilities take a trial to be like the calibration's. Random words with a high first score
are not, and would get a confident claim.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from synapse.claims.features import ABSENT, Observations

Screen = dict[str, np.ndarray]

_WORDS = 15
_AXES = 16
_MOST_LATENTS = 400
_NOISE_TRIALS = 2000
_NOISE_PASSED = 0.01
_REAL_PASSED = 0.8  # where fewer would pass, real trials look like noise, and there is no screen


def fit_screen(seen: Observations, halves: np.ndarray, concepts: int) -> Screen:
    """The arrays that `passes` needs. `halves` (trials,) is True for half of the stimuli."""
    random, screen = np.random.default_rng(0), Screen()

    def add(name: str, real: np.ndarray, noise: np.ndarray, learn: Callable[..., Screen]) -> None:
        def bar(arrays: Screen) -> np.ndarray:
            return np.asarray(np.quantile(_MEASURES[name](arrays, noise), 1 - _NOISE_PASSED))

        tried = learn(real[halves])
        if np.mean(_MEASURES[name](tried, real[~halves]) > bar(tried)) >= _REAL_PASSED:
            screen.update(arrays := learn(real), **{f"{name} bar": bar(arrays)})

    if (words := seen.words) is not None and words.shape[1] > 1:
        shape = _NOISE_TRIALS // 2, words.shape[1]
        as_common, even = random.choice(words.ravel(), shape), random.integers(concepts, size=shape)
        add("words", words, np.vstack([as_common, even]), partial(_learn_pairs, concepts=concepts))
    if (latents := seen.latents) is not None and latents.shape[1] > 2 * _AXES:
        draws = random.standard_normal((_NOISE_TRIALS, latents.shape[1]), np.float32)
        draws[::2] = draws[::2] * latents.std(0) + latents.mean(0)
        add("latents", latents, draws / np.linalg.norm(draws, axis=1, keepdims=True), _learn_axes)
    return screen


def passes(screen: Mapping[str, np.ndarray], seen: Observations) -> np.ndarray:
    """(trials,): whether each is more like the calibration's trials than noise is."""
    passed = np.ones(seen.size, bool)
    for name, measure in _MEASURES.items():
        if f"{name} bar" in screen:
            passed &= measure(screen, getattr(seen, name)) > screen[f"{name} bar"]
    return passed


def _pairs(words: np.ndarray, concepts: int) -> np.ndarray:
    """(trials, pairs): a number for each pair of a list's first words, or `ABSENT`."""
    first, second = (words[:, at] for at in np.triu_indices(min(_WORDS, words.shape[1]), 1))
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.where(low == ABSENT, ABSENT, low * concepts + high)


def _learn_pairs(words: np.ndarray, concepts: int) -> Screen:
    """The pairs that share a list more often than chance has it, and the log of how much more."""
    found = _pairs(words, concepts)
    pairs, counts = np.unique(found[found != ABSENT], return_counts=True)
    first = words[:, :_WORDS]
    shares = np.bincount(first[first != ABSENT], minlength=concepts) / first.size
    expected = 2 * found.size * shares[pairs // concepts] * shares[pairs % concepts]
    lifts = np.log(counts / (expected + 1)).astype(np.float32)
    pairs, lifts = np.append(pairs[lifts > 0], concepts**2), np.append(lifts[lifts > 0], 0)
    return {"pairs": pairs, "lifts": lifts, "concepts": np.array(concepts)}


def _company(screen: Mapping[str, np.ndarray], words: np.ndarray) -> np.ndarray:
    """How well a list's words go together."""
    pairs = _pairs(words, int(screen["concepts"]))
    at = np.searchsorted(screen["pairs"], pairs)
    return np.asarray((screen["lifts"][at] * (screen["pairs"][at] == pairs)).mean(axis=1))


def _learn_axes(latents: np.ndarray) -> Screen:
    sample, mean = latents[:: 1 + len(latents) // _MOST_LATENTS], latents.mean(0)
    return {"mean": mean, "axes": np.linalg.svd(sample - mean, full_matrices=False)[2][:_AXES]}


def _alignment(screen: Mapping[str, np.ndarray], latents: np.ndarray) -> np.ndarray:
    """How much of a latent lies along the main axes of the calibration's."""
    centred = latents - screen["mean"]
    lengths = np.linalg.norm(centred, axis=1).clip(1e-12)
    return np.asarray(np.linalg.norm(centred @ screen["axes"].T, axis=1) / lengths)


_MEASURES = {"words": _company, "latents": _alignment}
