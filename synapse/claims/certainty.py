"""Which claim to make, and how cautious that choice must be for a share of claims to be true."""

import numpy as np

NO_CLAIM = -1
LEAST_PROBABILITY = 0.5  # nothing is claimed that is more likely false than true
RISK = 0.1  # that a calibration's claims fall short of its certainty

_CAUTIONS = np.append(np.geomspace(256, 0.5, 55), 0)
_DRAWS = 2000
_SIGNAL_DEVIATIONS = 2.6  # about 1 in 200 sets of noise pass


def choose(chances: np.ndarray, bits: np.ndarray, certainty: float, caution: float) -> np.ndarray:
    """Each trial's claim, from the `chances` (trials, claims) that each is true and their `bits`.

    It has the most expected bits, plus `caution` for each point by which it is surer than
    `certainty`. So a sure claim on one trial pays for a bolder one on another.
    """
    worth = chances * bits + caution * (chances - certainty)
    worth = np.where((chances >= LEAST_PROBABILITY) & (bits > 0), worth, 0)
    return np.where(worth.max(axis=1) > 0, worth.argmax(axis=1), NO_CLAIM)


def least_caution(
    chances: np.ndarray, bits: np.ndarray, truths: np.ndarray, units: np.ndarray, certainty: float
) -> float | None:
    """The least caution that is shown to reach `certainty` on new units. None if there is none.

    `truths` (trials, claims) says which claims are true, and `units` (trials,) numbers the stimuli,
    whose trials stand or fall together. Cautions are tested in a fixed order until one fails, so
    that `RISK` covers them all (Learn then Test; Angelopoulos et al., 2021).
    """
    options = (chances >= LEAST_PROBABILITY).sum(axis=1).max()
    if not options:
        return None
    best = np.argpartition(-chances, options - 1, axis=1)[:, :options]
    by_chance, bits = truths.mean(axis=0)[best], bits[best]
    chances, truths = (np.take_along_axis(table, best, 1) for table in (chances, truths))
    claims = np.array([choose(chances, bits, certainty, caution) for caution in _CAUTIONS])
    made, trials = claims != NO_CLAIM, np.arange(len(units))

    def by_unit(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(units, row) for row in made * values])

    # The first test is the one that the probabilities alone expect to be clearest.
    expected = chances[trials, claims]
    margins = by_unit(expected - certainty)
    doubts = np.square(by_unit(np.sqrt(expected * (1 - expected)))) + np.square(margins)
    first = int(np.argmax(margins.sum(axis=1) / np.sqrt(doubts.sum(axis=1) + 1)))

    is_true = truths[trials, claims]
    worst = -certainty * np.bincount(units).max()
    holds = _mean_may_be_negative(by_unit(is_true - certainty), worst) <= RISK
    passed = np.flatnonzero(np.cumprod(holds[first:])) + first
    if not len(passed):
        return None
    # Where nearly all trials are of one kind, naming it is true, and owes nothing to the signal.
    gains = by_unit(is_true - by_chance[trials, claims])[passed[-1]]
    has_signal = gains.sum() > _SIGNAL_DEVIATIONS * np.sqrt(np.square(gains).sum())
    return float(_CAUTIONS[passed[-1]]) if has_signal else None


def _mean_may_be_negative(values: np.ndarray, least: float) -> np.ndarray:
    """Gaffke's p-value for each row (n,) of values, none of which could be below `least`.

    It weighs them at random, along with one more of the worst kind. For two possible values it is
    the exact binomial test.
    """
    random, count = np.random.default_rng(0), values.shape[1]
    padded = np.vstack([values.T, np.full(len(values), least)]).astype(np.float32)
    draws = (
        random.standard_exponential((100, count + 1), np.float32) for _ in range(_DRAWS // 100)
    )
    return np.asarray((np.vstack([weights @ padded for weights in draws]) <= 0).mean(axis=0))
