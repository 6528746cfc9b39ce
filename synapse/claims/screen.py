"""Telling noise from the kind of evidence that a calibration was made on.

The probabilities take a trial to be like the calibration's. Random words with a high first score
are not, and would get a confident claim.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product

import numpy as np

from synapse.claims.features import ABSENT, Observations
from synapse.keywords.vocabulary import Vocabulary

Screen = dict[str, np.ndarray]
_Learner = Callable[[np.ndarray], Screen]

_WORDS = 15
_AXES = 16
_MOST_LATENTS = 400
_NOISE_TRIALS = 2000
_NOISE_PASSED = 0.01
_REAL_PASSED = 0.8  # where fewer would pass, real trials look like noise, and there is no screen
_BITS_KEPT = 1 / 3  # but where a latent is all the evidence, one that looks like noise says little


def fit_screen(
    seen: Observations,
    halves: np.ndarray,
    bits: np.ndarray,
    concepts: int,
    vocabulary: Vocabulary | None,
) -> tuple[Screen, np.ndarray]:
    """The arrays that `passes` needs, and which of these trials pass when they are held out.

    `halves` (trials,) is True for half of the stimuli, and `bits` are those of the trials' claims.
    """
    random, screen, measures = np.random.default_rng(0), Screen(), _measures(vocabulary)
    passed = np.ones(seen.size, bool)

    def add(real: np.ndarray, noise: np.ndarray, learners: Mapping[str, _Learner]) -> None:
        """The measure that most real trials pass, unless that would cost too much."""

        def learnt(name: str, rows: np.ndarray) -> Screen:
            arrays = learners[name](real[rows])
            kinds = measures[name][1](arrays, noise).reshape(-1, 2)  # of noise, which alternate
            bar = np.quantile(kinds, 1 - _NOISE_PASSED, axis=0).max()
            return arrays | {f"{name} bar": np.asarray(bar)}

        tried = {name: np.empty(seen.size, bool) for name in learners}
        for (name, found), half in product(tried.items(), (halves, ~halves)):
            found[half] = passes(learnt(name, ~half), seen.take(np.flatnonzero(half)), vocabulary)
        best = max(tried, key=lambda name: tried[name].sum())
        keeps_the_best = vocabulary and bits @ tried[best] > _BITS_KEPT * bits.sum()
        if keeps_the_best or tried[best].mean() >= _REAL_PASSED:
            screen.update(learnt(best, np.arange(seen.size)))
            passed[~tried[best]] = False

    if (words := seen.words) is not None and words.shape[1] > 1:
        noise = _random_lists(words, concepts, random)
        add(words, noise, {"words": partial(_learn_pairs, concepts=concepts)})
    if (latents := seen.latents) is not None:
        learners: dict[str, _Learner] = {}
        if latents.shape[1] > 2 * _AXES:
            learners["latents"] = _learn_axes
        if vocabulary:
            learners["peak"] = lambda _: {}
        draws = random.standard_normal((_NOISE_TRIALS, latents.shape[1]), np.float32)
        draws[::2] = draws[::2] * latents.std(0) + latents.mean(0)
        if learners:
            add(latents, draws / np.linalg.norm(draws, axis=1, keepdims=True), learners)
    return screen, passed


def passes(
    screen: Mapping[str, np.ndarray], seen: Observations, vocabulary: Vocabulary | None
) -> np.ndarray:
    """(trials,): whether each is more like the calibration's trials than noise is."""
    passed = np.ones(seen.size, bool)
    for name, (field, measure) in _measures(vocabulary).items():
        if f"{name} bar" in screen:
            passed &= measure(screen, getattr(seen, field)) > screen[f"{name} bar"]
    return passed


def pools_pass(
    screen: Mapping[str, np.ndarray],
    seen: Observations,
    sizes: np.ndarray,
    vocabulary: Vocabulary | None,
) -> np.ndarray:
    """(pools,), each of the next `sizes` trials: whether half of them pass.

    Latents that are each as weak as noise also pass if their mean singles out a word.
    """
    starts = np.cumsum(sizes) - sizes
    passed = 2 * np.add.reduceat(passes(screen, seen, vocabulary), starts, dtype=int) >= sizes
    if vocabulary and seen.latents is not None and "peak bar" in screen and sizes.max() > 1:
        # Centred after averaging, noise with the calibration's mean adds up; centred before, noise
        # without it does. A signal adds up both ways.
        after = vocabulary.directions(np.add.reduceat(seen.latents, starts))
        before = np.add.reduceat(vocabulary.directions(seen.latents), starts)
        before /= np.linalg.norm(before, axis=1, keepdims=True)
        peaks = np.minimum(_peak(vocabulary, before), _peak(vocabulary, after))
        passed |= peaks > screen["peak bar"]
    return np.asarray(passed)


def _measures(vocabulary: Vocabulary | None) -> dict[str, tuple[str, Callable[..., np.ndarray]]]:
    """Each with the field of `Observations` that it reads."""

    def peak(_: Screen, latents: np.ndarray) -> np.ndarray:
        assert vocabulary
        return _peak(vocabulary, vocabulary.directions(latents))

    return {
        "words": ("words", _company),
        "latents": ("latents", _alignment),
        "peak": ("latents", peak),
    }


def _random_lists(words: np.ndarray, concepts: int, random: np.random.Generator) -> np.ndarray:
    """Without repeats (Gumbel's trick), and by turns of words as common as in `words`, or even."""
    common = np.log(np.bincount(words[words != ABSENT], minlength=concepts) + 1e-9)
    k = min(_WORDS, words.shape[1], concepts)
    odds = (random.gumbel(size=concepts) + lean for lean in (common, 0) * (_NOISE_TRIALS // 2))
    return np.array([np.argpartition(row, -k)[-k:].copy() for row in odds])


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


def _peak(vocabulary: Vocabulary, directions: np.ndarray) -> np.ndarray:
    """How far a latent's best cosines stand out, in deviations of a random latent's."""
    cosines = directions @ vocabulary.vectors.T * directions.shape[1] ** 0.5
    best = cosines.max(axis=1, keepdims=True)
    return np.asarray(2 * best[:, 0] + np.log(np.exp(2 * (cosines - best)).sum(axis=1)))
