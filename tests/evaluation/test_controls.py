import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.false_gains import DESIGNS, TABLES, measure
from synapse.evaluation import bootstrap_mean, evaluate
from synapse.evaluation.controls.no_signal import no_signal_captions
from synapse.evaluation.controls.shuffling import shuffled_donors
from synapse.evaluation.gains import Gain
from synapse.evaluation.report.tables import run_tables
from synapse.evaluation.rows import Run
from synapse.evaluation.statistics.intervals import Design, student_quantile
from synapse.runs import read_run


def classified(pairs, **fields):
    """A record for each (class shown, class said)."""
    return [
        {
            "id": str(n),
            "true_label": shown,
            "label": said,
            "reference": f"A photograph of a {shown}.",
            "caption": f"A photograph of a {said}.",
        }
        | {name: make(n, shown) for name, make in fields.items()}
        for n, (shown, said) in enumerate(pairs)
    ]


def face_or_house(each, right):
    other = {"face": "house", "house": "face"}
    return [(c, c if n < right else other[c]) for c in other for n in range(each)]


@given(
    st.lists(st.tuples(*[st.integers(0, 30)] * 2, st.integers(0, 1)), min_size=1), st.integers(0, 9)
)
def test_each_shuffle_deals_every_output_once(rows, seed):
    outputs, truths, strata = np.array(rows).T
    for donors in shuffled_donors(outputs, truths, strata, 100, seed):
        assert sorted(donors) == list(range(len(rows)))


def test_the_seed_changes_the_shuffle():
    names = np.arange(500)
    first, second = (shuffled_donors(names, names, 0 * names, 0, seed) for seed in (0, 1))
    assert (first != second).any()


def test_a_stimulus_has_no_say_in_its_own_no_signal_caption(records):
    before = no_signal_captions(Run.read(records).rows, seed=0)
    for stimulus in before:
        loud = [{"stimulus": stimulus, "reference": f"Zebra {n} zebra zebra."} for n in range(200)]
        rows = Run.read(
            [record for record in records if record["stimulus"] != stimulus] + loud
        ).rows
        after = no_signal_captions(rows, seed=0)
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
        assert summary["controls"]["shuffled"][name]["interval"] == pytest.approx([0, 0])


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


@pytest.mark.parametrize("degrees", [4, 11, 200, 1000])
def test_students_quantile_agrees_with_scipy(degrees):
    for tail in (0.025, 0.025 / 1654):
        assert student_quantile(degrees, tail) == pytest.approx(
            stats.t.isf(tail, degrees), rel=1e-3
        )


def test_independent_trials_get_students_interval():
    values, alone = np.random.default_rng(0).normal(size=100), np.arange(100)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert Design(alone, 0 * alone, 0 * alone).estimate(values)[1:] == pytest.approx(expected, 1e-3)


def test_five_stimuli_give_a_bootstrap_interval_that_holds():
    samples = np.random.default_rng(0).normal(size=(300, 5))
    assert np.mean([not low < 0 < high for _, low, high in map(bootstrap_mean, samples)]) <= 0.07


@pytest.mark.parametrize(
    ("each", "right", "fields"),
    [(100, 70, {"stimulus": lambda n, shown: shown}), (100, 70, {}), (19, 14, {})],
)
def test_both_controls_are_at_chance_among_two_classes(each, right, fields):
    summary = evaluate(classified(face_or_house(each, right), **fields)).summary
    for metric in ("object_named", "accuracy"):
        for control in ("no_signal", "shuffled"):
            entry = summary["controls"][control][metric]
            assert entry["score"] == pytest.approx(50)
            assert 0 < entry["interval"][0] < 100 * right / each - 50 < entry["interval"][1]


def test_always_naming_the_commonest_class_gains_nothing():
    controls = evaluate(classified([("face", "face")] * 80 + [("house", "face")] * 20)).summary[
        "controls"
    ]
    assert {entry["gain"] for entry in controls["no_signal"].values()} == {0}
    assert controls["no_signal"]["accuracy"]["score"] == 80


def test_a_decoder_at_chance_gains_nothing_in_any_class():
    pairs = [
        (shown, said) for shown in ("face", "house") for said in ["face"] * 64 + ["house"] * 36
    ]
    words = ["face", "house", "human", "photograph"]
    summary = evaluate(classified(pairs, keywords=lambda *_: words)).summary
    for group in summary["by_class"].values():
        gains = [
            entry["gain"] for control in group["controls"].values() for entry in control.values()
        ]
        assert gains == pytest.approx([0] * len(gains), abs=1e-9)
    tables = {table.title: table for table in run_tables(summary)}
    assert not tables["Keywords"].rows
    assert "tell nothing" in tables["Keywords"].note
    assert {row[-1].verdict for row in tables["By class"].rows} == {"unclear"}


def test_a_subjects_habit_is_not_taken_for_signal():
    """Each subject's decoder always names the class that this subject saw most."""
    pairs = [(a, "face") for a in ["face"] * 80 + ["house"] * 20]
    pairs += [(a, "house") for a in ["face"] * 20 + ["house"] * 80]
    summary = evaluate(classified(pairs, subject=lambda n, _: n // 100)).summary
    assert summary["metrics"]["accuracy"] == 80
    for control in ("shuffled", "no_signal"):
        assert summary["controls"][control]["accuracy"]["gain"] == pytest.approx(0)


def test_a_score_its_controls_and_its_gains_cover_the_same_trials(records):
    for record in records[:4]:
        record.update(caption=None, error="timed out")
    for record in records[3:12]:
        del record["reference"]
    summary = evaluate(records).summary
    assert summary["trials_scored"]["rouge1"] == 12
    assert summary["trials_scored"]["object_named"] == 20
    for control in summary["controls"].values():
        for metric, entry in control.items():
            assert entry["trials"] == summary["trials_scored"][metric]
            assert entry["score"] + entry["gain"] == pytest.approx(summary["metrics"][metric])
    assert run_tables(summary)[0].rows[0][:2] == ["Content word F1", 12]


def test_auc_is_scikit_learns_within_each_recording():
    random = np.random.default_rng(0)
    faces = random.random(120) < 0.4
    odds = (random.normal(size=120) + faces + np.arange(120) // 60).round(1)
    share = 1 / (1 + np.exp(-odds))
    names = np.array(["house", "face"])
    run = classified(
        zip(names[1 * faces].tolist(), names[1 * (odds > 0)].tolist(), strict=True),
        label_confidence=lambda n, _: float(max(share[n], 1 - share[n])),
        recording=lambda n, _: n // 60,
    )
    expected = np.mean(
        [roc_auc_score(faces[part], odds[part]) for part in np.split(np.arange(120), 2)]
    )
    summary = evaluate(run).summary
    assert summary["metrics"]["auc"] == pytest.approx(100 * expected, abs=0.05)
    assert summary["controls"]["shuffled"]["auc"]["score"] == 50


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [
        (Gain(-0.7, [-1.5, -0.02]), "unclear"),
        (Gain(6.2, [0.0, 13.6]), "unclear"),
        (Gain(6.2, [0.06, 13.6]), "better"),
        (Gain(-0.7, [-1.5, -0.1]), "worse"),
    ],
)
def test_a_gain_is_coloured_as_its_printed_interval_reads(gain, verdict):
    assert gain.verdict == verdict


@pytest.mark.parametrize("name", DESIGNS)
def test_simulated_designs_show_no_false_gain_and_recover_a_planted_one(name):
    """The quick version of `benchmarks/false_gains.py`. Over 3 in 20 is far past 5%."""
    counts = measure(DESIGNS[name], runs=20, metrics="content,labels")
    assert all(counts[table] <= 3 for table in TABLES)
    assert counts["held"] >= 17


def test_pruning_that_only_favours_common_words_shows_no_gain():
    lists = {"keywords": lambda n, _: [f"rare{n}", "photograph"], "kept": lambda *_: ["photograph"]}
    controls = evaluate(classified(face_or_house(50, 25), **lists)).summary["controls"]
    for control in ("truncation", "unpruned"):
        entry = controls[control]["keyword_precision"]
        assert entry["gain"] >= 50
        assert entry["interval"][0] <= 0
