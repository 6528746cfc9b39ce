"""METEOR and BERTScore."""

import bert_score
import pytest

from synapse.evaluation import evaluate
from synapse.evaluation.metrics.bertscore import BertScore
from synapse.evaluation.metrics.meteor import Meteor

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PAIRS = [
    ("A dog.", "A brown dog runs through the long grass beside a quiet lake at dawn."),
    ("A black grand piano in a room with a large window and a clock.", "A piano."),
    ("Two pizzas on a plate.", "Two pizzas on a plate."),
    ("No response", "A red car."),
]


def test_meteor_matches_stems_and_synonyms():
    same, synonym, other = Meteor()([(c, "The car runs.") for c in (
        "The car runs.", "The auto running.", "The fish running."
    )])  # fmt: skip
    assert same == synonym == pytest.approx((1 - 0.5 / 4**3,))
    assert other < synonym


@pytest.fixture(scope="module")
def bertscore():
    return BertScore(MODEL, layer=4)


@pytest.mark.hub(MODEL)
def test_bertscore_is_the_librarys(bertscore):
    *_, expected = bert_score.score(*map(list, zip(*PAIRS, strict=True)), MODEL, num_layers=4)
    assert [f1 for (f1,) in bertscore(PAIRS)] == pytest.approx(expected.tolist(), abs=1e-5)


@pytest.mark.hub(MODEL)
def test_bertscore_depends_on_neither_order_nor_batch(bertscore):
    together = bertscore(PAIRS)
    assert bertscore(PAIRS[::-1])[::-1] == together
    for pair, score in zip(PAIRS, together, strict=True):
        assert bertscore([pair])[0] == pytest.approx(score, abs=1e-6)


@pytest.mark.hub(MODEL)
def test_bertscore_takes_a_text_longer_than_the_model(bertscore):
    assert 0 < bertscore([("dog " * 600, "A dog.")])[0][0] < 1


@pytest.mark.hub(MODEL)
def test_results_name_the_model(records):
    summary = evaluate(records, metrics="bertscore", bertscore_model=MODEL).summary
    assert summary["by_subject"]["1"]["metrics"]["bertscore"] == pytest.approx(100, abs=1e-3)
    assert summary["controls"]["shuffled"]["bertscore"]["interval"][0] > 0
    assert f"layer 6 of {MODEL}" in summary["method"]


def test_a_folder_without_a_model_gets_one_line(cli, records, save, tmp_path):
    options = "--metrics", "bertscore", "--bertscore-model", tmp_path
    [line] = cli("evaluate", save(records), *options, status=1).err.splitlines()
    assert "--bertscore-model" in line
