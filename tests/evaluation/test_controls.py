import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from synapse.evaluation import bootstrap_mean, evaluate
from synapse.evaluation.controls import no_signal_captions, shuffled_donors
from synapse.runs import read_run


@given(st.lists(st.sampled_from("aaaabc"), min_size=1, max_size=40), st.integers(0, 9))
def test_no_trial_gets_a_caption_of_its_own_stimulus(stimuli, seed):
    items = [str(position) for position in range(len(stimuli))]
    donors = shuffled_donors(stimuli, items, seed)
    if len(set(stimuli)) == 1:
        assert donors is None
    else:
        assert all(stimuli[d] != own for d, own in zip(donors, stimuli, strict=True))
        assert donors == shuffled_donors(stimuli, items, seed)


def test_the_seed_changes_the_shuffle():
    names = [str(number) for number in range(50)]
    assert shuffled_donors(names, names, 0) != shuffled_donors(names, names, 1)


def test_a_stimulus_has_no_say_in_its_own_no_signal_caption(records):
    references = [(record["stimulus"], record["reference"]) for record in records]
    before = no_signal_captions(references, seed=0)
    for stimulus in before:
        loud = [(stimulus, f"Zebra {number} zebra zebra.") for number in range(200)]
        after = no_signal_captions([p for p in references if p[0] != stimulus] + loud, seed=0)
        assert after[stimulus] == before[stimulus]
        assert any("ebra" in caption for caption in after.values())


def test_the_no_signal_caption_beats_a_constant_written_for_the_data(data):
    constant = {"caption": "A black and white object with a red top on a table."}
    run = [record | constant for record in read_run(data / "imagenet_eeg/trials.jsonl")]
    summary = evaluate(run, protocol="published").summary
    assert summary["metrics"]["rouge1"] == pytest.approx(30.9, abs=0.05)
    assert summary["metrics"]["distinct_captions"] == pytest.approx(100 / 1987)
    for name in ("rouge1", "rouge2", "rougeL", "bleu1", "bleu4", "content_f1"):
        assert summary["controls"]["no_signal"][name]["gain"] < 0
        assert summary["controls"]["shuffled"][name]["interval"] == [0, 0]


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(1).exponential(size=200)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap_mean(values) == pytest.approx((values.mean(), *expected), abs=0.015)


def test_repeats_of_a_stimulus_do_not_narrow_the_interval():
    values, stimuli = np.random.default_rng(1).normal(size=30), np.arange(30)
    repeated = bootstrap_mean(values.repeat(20), stimuli.repeat(20))
    assert repeated == pytest.approx(bootstrap_mean(values, stimuli))


def test_missing_values_are_left_out_and_few_stimuli_give_no_interval():
    assert bootstrap_mean([2, 2, 2, 2, 2, *[np.nan] * 20]) == (2, 2, 2)
    assert bootstrap_mean([1, 2, 3, 6], ["a", "a", "b", "b"]) == (3, None, None)


def test_controls_are_at_chance_when_the_references_name_two_classes():
    run = [
        {"id": str(n), "true_label": shown, "reference": text, "caption": text}
        for n, shown in enumerate(["face", "house"] * 200)
        for text in [f"A photograph of a {shown}."]
    ]
    controls = evaluate(run, metrics="content").summary["controls"]
    for control in ("no_signal", "shuffled"):
        assert 40 < controls[control]["object_named"]["score"] < 60
