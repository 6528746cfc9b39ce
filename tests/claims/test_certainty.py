import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from synapse.claims import logit
from synapse.claims.certainty import NO_CLAIM, RISK, _mean_may_be_negative, choose, least_caution


def test_the_logit_of_two_columns_is_logistic_regression():
    random = np.random.default_rng(0)
    features = random.normal(size=(3, 500, 2))
    gaps = (features[..., 1] - features[..., 0]).T
    truths = (gaps @ [2, -1, 0] + random.logistic(size=500) > 0).astype(int)
    expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(gaps, truths).coef_[0]
    assert logit.fit(features, truths) == pytest.approx(expected, abs=0.02)


def test_a_claim_backs_off_from_a_word_to_a_kind_to_nothing():
    chances = np.array([[0.9, 0.95, 0.99], [0.3, 0.9, 0.99], [0.1, 0.3, 0.45], [0.1, 0.3, 0.55]])
    assert choose(chances, np.array([7, 4, 1]), 0.8, 10).tolist() == [0, 1, NO_CLAIM, NO_CLAIM]


@pytest.mark.parametrize(("true", "false"), [(10, 0), (11, 0), (45, 5), (85, 15)])
def test_independent_claims_get_the_exact_binomial_test(true, false):
    values = np.repeat([0.2, -0.8, 0], [true, false, 30])
    expected = stats.binomtest(true, true + false, 0.8, "greater").pvalue
    assert _mean_may_be_negative(values[None], -0.8)[0] == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(("stimuli", "repeats"), [(150, 1), (60, 12)])
def test_the_certainty_holds_for_an_overconfident_model(stimuli, repeats):
    """A stated chance p is true p cubed of the time, and a stimulus's repeats fall together."""
    grid, bits, short, claimed = np.linspace(0.5, 1, 2001), np.ones(2), 0, 0
    for seed in range(150):
        random, units = np.random.default_rng(seed), np.arange(stimuli).repeat(repeats)
        stated = (1 - random.exponential(0.08, stimuli)).clip(0.5)[units]
        said, right = (
            random.integers(2, size=stimuli)[units],
            random.random(stimuli)[units] < stated**3,
        )
        chances = np.eye(2)[said] * stated[:, None]
        truths = np.eye(2, dtype=bool)[np.where(right, said, 1 - said)]
        if (caution := least_caution(chances, bits, truths, units, 0.8)) is not None:
            weights = np.exp(grid / 0.08) * (choose(grid[:, None], bits[:1], 0.8, caution) == 0)
            claimed, short = claimed + 1, short + (np.average(grid**3, weights=weights) < 0.8)
    assert claimed >= 15
    assert short <= stats.binom.ppf(0.99, 150, RISK)


def test_naming_what_nearly_all_trials_show_is_no_claim():
    truths = np.eye(2, dtype=bool)[(np.arange(400) % 20 == 0).astype(int)]
    chances = np.tile([0.95, 0.05], (400, 1))
    assert least_caution(chances, np.ones(2), truths, np.arange(400), 0.8) is None
