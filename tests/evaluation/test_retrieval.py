"""Retrieval and classification metrics, each beside its chance level."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from synapse import InputError, Pipeline, evaluate, read_run
from synapse.evaluation.gains import Gain


def ranked(ranks, size):
    return [{"stimulus": n, "true_rank": r, "ranked_among": size} for n, r in enumerate(ranks)]


def wins(summary):
    return {
        (control, metric)
        for control, entries in summary["controls"].items()
        for metric, entry in entries.items()
        if Gain.of(entry, metric).verdict == "better"
    }


@pytest.mark.parametrize(
    ("candidates", "expected"), [("image_vectors", (34.5, 72)), ("vocabulary", (12, 31.5))]
)
def test_real_eeg_gets_the_fields_figures(cli, data, sample, candidates, expected):
    trials, vocabulary = (data / f"things_eeg2/{name}.npz" for name in ("trials", candidates))
    out = cli("denoise", "--input", trials, "--vocabulary", vocabulary, "--json").out
    Path("run.jsonl").write_text(out, encoding="utf-8")
    summary = evaluate("run.jsonl").summary
    metrics, chance = summary["metrics"], summary["controls"]["chance"]
    assert (metrics["top1"], metrics["top5"]) == pytest.approx(expected)

    vectors = np.load(vocabulary)["vector"]
    cosines = np.load(trials)["latent"] @ (vectors.T / np.linalg.norm(vectors, axis=1))
    ranks = (cosines >= cosines.diagonal()[:, None]).sum(axis=1)
    assert [record["true_rank"] for record in read_run("run.jsonl")] == ranks.tolist()
    assert metrics["median_rank"] == pytest.approx(np.median(ranks))
    levels = [chance[name]["score"] for name in ("top1", "top5", "median_rank", "way2", "way50")]
    assert levels == pytest.approx([0.5, 2.5, 100.5, 50, 2])
    assert wins(summary) >= {("shuffled", "top5"), *(("chance", name) for name in chance)}
    shown = cli("evaluate", "run.jsonl").out
    assert "The 200 candidates were a closed set that held the answer for every trial" in shown


def test_n_way_is_the_share_of_all_draws_that_the_answer_wins():
    ranks = [1, 2, 3, 5, 8, 12]
    metrics = evaluate(ranked(ranks, 12)).metrics
    for ways in (2, 4, 10):
        draws = [(r, combinations(set(range(1, 13)) - {r}, ways - 1)) for r in ranks]
        expected = np.mean([r < min(others) for r, each in draws for others in each])
        assert metrics[f"way{ways}"] == pytest.approx(100 * expected)
    assert "way50" not in metrics
    assert "top5" not in evaluate(ranked([1, 2, 3], 5)).metrics


def test_the_median_ranks_interval_holds():
    random, held = np.random.default_rng(0), []
    for scale, median in ((3, 3), (30, 21)):
        for _ in range(60):
            ranks = np.minimum(np.ceil(random.exponential(scale, 80)), 500)
            low, high = evaluate(ranked(ranks, 500)).summary["intervals"]["median_rank"]
            held.append(low <= median <= high)
    assert np.mean(held) >= 0.94


@pytest.mark.parametrize("answers", [60, 10])
def test_noise_finds_nothing_even_if_it_favours_the_answers(sample, answers):
    """With ten answers among 60 candidates, a habit of naming those ten is far above chance."""
    random, names = (
        np.random.default_rng(0),
        [f"thing{chr(97 + n // 9)}{'z' * (n % 9)}" for n in range(60)],
    )
    habit, found = 2.0 * (np.arange(60) < 10), 0
    with Pipeline() as pipeline:
        for _ in range(10):
            trials = [
                {
                    "true_label": names[n % answers],
                    "candidate_names": names,
                    "candidate_scores": random.normal(size=60) + habit,
                }
                for n in range(120)
            ]
            summary = evaluate(pipeline.denoise(trials), metrics="retrieval").summary
            found += bool(wins(summary))
    assert found <= 2
    assert (summary["metrics"]["way2"] > 80) == (answers == 10)


def test_an_answer_that_is_no_candidate_is_counted_and_left_out(cli, sample, save):
    np.savez("words.npz", word=["dog", "ice cream", "cat"], vector=np.eye(3))
    truths = {"Ice_Cream": 2, "dog": 1, "zebra": None}
    trials = [{"latent": [3, 2, 1], "true_label": truth} for truth in truths]
    with Pipeline().replace(vocabulary="words.npz", top_k=1) as pipeline:
        records = pipeline.denoise([*trials, {"latent": [3, 2, 1]}])
    assert [record.get("true_rank") for record in records] == [*truths.values(), None]
    assert "ranked_among" not in records[-1]
    assert evaluate(records).metrics["top1"] == 50
    assert "their answer is no candidate: 1 of" in cli("evaluate", save(records)).out


def test_a_gallery_ranks_pictures_and_not_their_words(sample):
    np.savez("gallery.npz", stimulus=["dog_01", "dog_02", "cat_01"], vector=np.eye(3))
    trials = [
        {"latent": [3, 2, 1], "stimulus": "dog_02.jpg"},
        {"latent": [3, 2, 1], "true_label": "cat"},
    ]
    with Pipeline().replace(vocabulary="gallery.npz") as pipeline:
        records = pipeline.denoise(trials)
    assert [(r["true_rank"], r["ranked_among"]) for r in records] == [(2, 3), (2, 2)]


def test_lists_of_keywords_give_top_k_beside_the_shuffle():
    words = ["dog", "cat", "cow", "hen", "fox", "owl"]
    summary = evaluate([{"keywords": words, "true_label": word} for word in words]).summary
    for name, share in (("top1", 100 / 6), ("top5", 500 / 6)):
        assert summary["metrics"][name] == pytest.approx(share)
        assert summary["controls"]["shuffled"][name]["gain"] == pytest.approx(0)
    assert "top5" not in evaluate([{"keywords": words[:3], "true_label": "dog"}]).metrics


@pytest.mark.parametrize(("rank", "size"), [(0, 200), (201, 200), (3, None)])
def test_a_rank_that_cannot_be_is_refused(rank, size):
    with pytest.raises(InputError, match="counts from 1"):
        evaluate(ranked([rank], size))


def test_balanced_accuracy_and_confusion_are_scikit_learns(cli, save):
    from sklearn.metrics import balanced_accuracy_score, confusion_matrix

    random, classes = np.random.default_rng(0), ["car", "face", "house"]
    shown = random.choice(classes, 300, p=[0.7, 0.2, 0.1])
    said = np.where(random.random(300) < 0.4, shown, random.choice(classes, 300, p=[0.8, 0.1, 0.1]))
    run = [{"true_label": shown[n], "label": said[n], "subject": n // 100} for n in range(300)]
    summary = json.loads(cli("evaluate", save(run), "--json").out)
    name = "balanced_accuracy"
    assert summary["metrics"][name] == pytest.approx(100 * balanced_accuracy_score(shown, said))
    first = summary["by_subject"]["0"]["metrics"][name]
    assert first == pytest.approx(100 * balanced_accuracy_score(shown[:100], said[:100]))
    for control in ("no_signal", "shuffled"):
        assert summary["controls"][control][name]["score"] == pytest.approx(100 / 3, abs=1)
        assert summary["controls"][control][name]["interval"][0] > 0
    matrix = [[summary["confusion"][a].get(b, 0) for b in classes] for a in classes]
    assert matrix == confusion_matrix(shown, said).tolist()
    assert "Confusion" in cli("evaluate", "run.jsonl").out


def test_a_classifiers_words_are_not_taken_for_a_ranking():
    classes = ["face", "house"] * 10
    ranked = [
        {"id": n, "keywords": [name, *{"face", "house"} - {name}], "true_label": name}
        for n, name in enumerate(classes)
    ]
    assert evaluate(ranked).metrics["top1"] == 100
    worded = [
        r | {"keywords": ["photograph", *r["keywords"]], "label": r["true_label"]} for r in ranked
    ]
    metrics = evaluate(worded).metrics
    assert (metrics["accuracy"], metrics.get("top1")) == (100, None)


def test_labels_as_a_classifier_and_pandas_write_them(cli, save):
    chances = np.random.default_rng(0).uniform(size=60)
    truths = (chances + np.random.default_rng(1).normal(0, 0.3, 60) > 0.5).astype(int).tolist()

    def run(confidence=lambda p: max(p, 1 - p), names=("0", "1")):
        return [
            {"true_label": truth, "label": names[p > 0.5], "label_confidence": confidence(p)}
            for truth, p in zip(truths, chances.tolist(), strict=True)
        ]

    expected = evaluate(run()).metrics
    assert expected["auc"] > 80
    for same in (run(lambda p: p), run(lambda p: 1 - p), run(names=("0.0", "1.0"))):
        assert evaluate(same).metrics == pytest.approx(expected)
    with pytest.raises(InputError, match="from 0 to 1"):
        evaluate(run(lambda p: 100 * p))
    assert "Spell them alike" in cli("evaluate", save(run(names=("house", "face")))).out
    with pytest.raises(InputError, match="their true labels differ"):
        evaluate(run(), against=run()[::-1])
