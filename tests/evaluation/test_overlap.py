"""ROUGE and BLEU against the papers' figures."""

import json

import pytest

from synapse.evaluation import evaluate
from synapse.evaluation.metrics import overlap
from synapse.evaluation.metrics.protocol import prepare_caption

NAMES = ("rouge1", "rouge2", "rougeL", "bleu1", "bleu4")
PUBLISHED = {  # Thought2Text, Mishra et al. 2025; METEOR last
    "llama3": (30.0, 8.1, 26.6, 25.5, 5.5, 26.3),
    "mistral": (30.6, 8.8, 28.0, 26.0, 6.1, 26.2),
    "qwen": (26.4, 4.6, 22.8, 22.7, 3.7, 21.1),
}


def test_texts_that_the_rouge_library_cannot_take_are_scored():
    endless = "word " * 5000
    assert overlap.rouge([(endless, endless), ("A cat.", "...")]) == [
        pytest.approx((1, 1, 1)),
        (0, 0, 0),
    ]


@pytest.mark.parametrize("model", PUBLISHED)
def test_published_figures_are_reproduced(data, cli, model):
    run = data / f"imagenet_eeg/thought2text_{model}.jsonl"
    options = "--metrics", "rouge,bleu,meteor", "--protocol", "published", "--json"
    summary = json.loads(cli("evaluate", run, *options).out)
    *expected, meteor = PUBLISHED[model]
    assert [summary["metrics"][name] for name in NAMES] == pytest.approx(expected, abs=0.1)
    assert summary["metrics"]["meteor"] == pytest.approx(meteor, abs=0.3)
    assert summary["protocol"] == "published"


@pytest.mark.parametrize("protocol", ["standard", "published"])
def test_white_space_changes_no_score(records, protocol):
    spaced = [
        record
        | {
            "reference": f" {record['reference'].replace(' ', '  ')} \r\n",
            "caption": f"\n\n{record['caption'].replace(' ', chr(0xA0))}\nA second sentence. ",
        }
        for record in records
    ]
    clean = evaluate(records, protocol=protocol).summary
    assert evaluate(spaced, protocol=protocol).summary == clean


def test_the_published_protocol_lowers_rouge_alone(records):
    standard, published = (evaluate(records, protocol=p).metrics for p in ("standard", "published"))
    changed = {name for name in standard if standard[name] != published[name]}
    assert changed == {"rouge1", "rouge2", "rougeL"}
    assert published["rouge1"] < standard["rouge1"]


@pytest.mark.parametrize(
    ("caption", "prepared"),
    [
        ("A **red** car! It is fast.", "A red car!"),
        ("A 3.5 inch café", "A 3.5 inch caf"),
        ("...", "No response"),
        ("猫", "No response"),
        ("", "No response"),
    ],
)
def test_captions_are_prepared_as_in_the_field(caption, prepared):
    assert prepare_caption(caption) == prepared
