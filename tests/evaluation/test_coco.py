"""The COCO protocol against the published figures, and against COCO's own scorers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import unavailable
from synapse.evaluation import evaluate
from synapse.evaluation.metrics import coco
from synapse.evaluation.metrics.coco.tokens import tokens

NAMES = ("bleu1", "bleu4", "rougeL", "cider")
PUBLISHED = {  # BrainHub's leaderboard
    "umbrae_sub01": (59.44, 19.03, 43.71, 61.06),
    "umbrae_sub02": (59.37, 18.41, 43.86, 55.93),
    "umbrae_sub05": (60.36, 19.03, 44.81, 61.32),
    "umbrae_sub07": (57.20, 17.13, 42.16, 52.73),
    "braincap_sub01": (55.96, 14.51, 40.69, 41.30),
    "braincap_sub02": (53.80, 13.03, 39.96, 35.60),
    "braincap_sub05": (55.28, 14.62, 40.87, 41.05),
    "braincap_sub07": (54.25, 14.00, 40.02, 37.49),
}
COCO = {"protocol": "coco", "metrics": "bleu,rouge,cider"}
SENTENCES = st.lists(st.sampled_from(["a", "dog", "cat", "on", "grass"]), min_size=1, max_size=9)


@pytest.fixture
def nsd(data):
    def load(name):
        return json.loads((data / f"nsd_captions/{name}.json").read_bytes())

    return load


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_figures_are_reproduced(cli, data, name):
    run, references = (data / f"nsd_captions/{each}.json" for each in (name, "references"))
    command = "evaluate", run, "--references", references, "--protocol", "coco", "--json"
    summary = json.loads(cli(*command).out)
    assert [summary["metrics"][m] for m in NAMES] == pytest.approx(PUBLISHED[name], abs=0.05)
    for control in ("shuffled", "no_signal"):
        assert all(summary["controls"][control][m]["interval"][0] > 0 for m in NAMES)


@given(st.lists(st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3)), min_size=2))
def test_each_score_is_cocos(cases):
    bleu, cider, rouge = (
        pytest.importorskip(f"pycocoevalcap.{name}.{name}") for name in ("bleu", "cider", "rouge")
    )
    pairs = [
        (" ".join(caption), (*map(" ".join, texts), f"picture {n}"))
        for n, (caption, texts) in enumerate(cases)
    ]
    theirs = {n: list(p[1]) for n, p in enumerate(pairs)}, {n: [p[0]] for n, p in enumerate(pairs)}
    counts = coco.bleu_counts(pairs)
    own = [coco.bleu_shares(counts, order).mean() / 100 for order in (1, 2, 3, 4)]
    for ours, expected in zip(own, bleu.Bleu(4).compute_score(*theirs, 0)[0], strict=True):
        assert ours == pytest.approx(expected, abs=1e-6 if ours else 0.05)  # theirs is smoothed
    assert coco.cider(pairs).ravel() == pytest.approx(cider.Cider().compute_score(*theirs)[1])
    assert np.ravel(coco.rouge_l(pairs)) == pytest.approx(rouge.Rouge().compute_score(*theirs)[1])


def test_tokens_are_stanfords_on_nearly_all_of_cocos_captions(data):
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    if not shutil.which("java"):
        unavailable("COCO's own tokeniser needs Java.")
    notes = json.loads((data / "caption_formats/captions_val2017.json").read_bytes())["annotations"]
    texts = [" ".join(note["caption"].split()) for note in notes]
    theirs = PTBTokenizer().tokenize({n: [{"caption": text}] for n, text in enumerate(texts)})
    assert sum(" ".join(tokens(text)) != theirs[n][0] for n, text in enumerate(texts)) <= 10


def test_corpus_bleus_interval_is_the_bootstraps(nsd):
    references, captions = nsd("references"), nsd("braincap_sub02")
    records = [{"id": name, "caption": text} for name, text in captions.items()]
    low, high = evaluate(records, references=references, **COCO).summary["intervals"]["bleu4"]
    counts = coco.bleu_counts([(captions[name], tuple(references[name])) for name in captions])
    draws = np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))
    drawn = [coco.bleu_shares(counts[draw], 4).mean() for draw in draws]
    assert (low, high) == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=0.15)


def test_each_subject_gets_its_own_corpus_figure(nsd):
    names = ("umbrae_sub05", "braincap_sub02")
    run = [{"id": i, "subject": n, "caption": text} for n in names for i, text in nsd(n).items()]
    groups = evaluate(run, references=nsd("references"), **COCO).summary["by_subject"]
    for name in names:
        found = [groups[name]["metrics"][metric] for metric in NAMES]
        assert found == pytest.approx(PUBLISHED[name], abs=0.05)


def test_captions_of_other_pictures_gain_nothing(nsd):
    references, captions, gains = nsd("references"), nsd("umbrae_sub01"), []
    for seed in range(12):
        texts = np.random.default_rng(seed).permutation(list(captions.values())).tolist()
        run = [{"id": name, "caption": text} for name, text in zip(captions, texts, strict=True)]
        summary = evaluate(run, references=references, seed=seed, **COCO).summary
        gains += [entry["interval"][0] > 0 for entry in summary["controls"]["shuffled"].values()]
        assert "captions do not" in summary["conclusion"]
    assert np.mean(gains) < 0.1


def test_whole_captions_are_scored_and_an_empty_one_is_zero():
    truth = {1: "A dog runs. It is fast.", 2: "Two cats sleep on a mat."}
    Path("run.json").write_text(json.dumps({1: "a DOG runs, it is fast!", 2: "..."}))
    result = evaluate("run.json", references=truth, **COCO)
    assert result.scores["rougeL", "run"].tolist() == pytest.approx([100, 0])
    assert result.scores["cider", "run"].tolist() == pytest.approx([1000, 0])
    assert evaluate([{"caption": "", "reference": "A dog."}], **COCO).metrics["bleu1"] == 0
