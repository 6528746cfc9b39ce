"""A trial never gets its own caption, or `evaluate` refuses to score it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from synapse import InputError, Pipeline, evaluate, read_trials
from synapse.runs import decode_to_file
from synapse.trials import as_trial
from synapse.trials.stimuli import class_captions, same_stimulus


def showing(count=30, times=2, **fields):
    """Simulated: `count` pictures, each shown several times, with a little noise."""
    random = np.random.default_rng(0)
    return [
        as_trial(
            {
                "id": f"{picture}-{repeat}",
                "latent": latent + random.normal(0, 0.3, 16),
                "label": "thing",
                "keywords": "dog",
                "reference": f"Picture {picture} of a thing.",
            }
            | {name: make(picture) for name, make in fields.items()}
        )
        for picture, latent in enumerate(random.normal(size=(count, 16)))
        for repeat in range(times)
    ]


def leaks(index, trials):
    found = index.lookup(trials, 2)
    return sum(t.reference in [e["caption"] for e in f] for t, f in zip(trials, found, strict=True))


@pytest.fixture
def pipeline(cli, sample):
    with Pipeline() as pipeline:
        yield pipeline


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("7.0", "7", True),
        ("007", "7", True),
        ("Dog_01.JPG", "dog_01.jpg", True),
        ("C:\\images\\dog 01.png", "dog_01", True),
        ("dog/1.jpg", "cat/1.jpg", False),
        ("7.5", "7", False),
        ("dog_01", "dog_02", False),
    ],
)
def test_spellings_of_a_stimulus(index, first, second, same):
    assert same_stimulus(first, second) == same
    index.add([{"id": "a", "stimulus": first, "label": "x", "true_label": "x", "reference": "A."}])
    assert (index.lookup([as_trial({"stimulus": second, "label": "x"})], 1) == [[]]) == same


def test_an_indexed_trial_needs_no_stimulus(index):
    trials = showing()
    index.add(trials)
    assert leaks(index, trials) == 0
    assert leaks(index, [replace(t, id=f"renamed {t.id}") for t in trials]) == 0
    assert leaks(index, [replace(t, latent=t.latent.round(2)) for t in trials]) == 0
    assert leaks(index, [replace(t, stimulus=t.id) for t in trials]) == 0


def test_files_that_both_count_from_one_hide_nothing_of_each_other(index):
    index.add([{"id": 1, "latent": [1, 0], "true_label": "dog", "reference": "A dog."}])
    index.add(
        [{"id": 2, "stimulus": "cat", "subject": 1, "true_label": "cat", "reference": "A cat."}]
    )
    others = [
        {"id": 1, "latent": [2, 1]},
        {"id": 2, "stimulus": "kitten", "label": "cat"},
        {"id": 2, "subject": 2, "label": "cat"},
    ]
    assert all(index.lookup(list(map(as_trial, others)), 1))
    assert index.lookup([as_trial({"id": 2, "label": "cat"})], 1) == [[]]


def test_a_class_is_not_hidden_from_its_trials(index):
    trials = showing(2, 19)
    index.add(trials)
    assert leaks(index, trials) == len(trials)
    assert all(
        found[0]["id"] != t.id for t, found in zip(trials, index.lookup(trials, 1), strict=True)
    )


def test_a_class_that_is_given_as_a_stimulus_is_not_hidden(index):
    trials = showing(2, 20, stimulus="Class{}".format, true_label="class{}".format)
    index.add(trials)
    assert leaks(index, trials) == len(trials)
    pictures = [replace(trial, true_label="thing") for trial in trials]
    index.add(pictures, replace=True)
    assert leaks(index, pictures) == 0


def test_what_counts_as_the_caption_of_a_class():
    templated = [(f"A photo of a thing{n}.", f"thing{n}") for n in range(40)]
    described = [(f"A thing{n} in place{n}.", f"thing{n}") for n in range(40)]
    assert len(class_captions(templated * 50)) == 40
    assert class_captions(templated * 6) == class_captions(described * 50) == set()


def test_the_guard_knows_a_latent_while_exemplars_are_off(pipeline):
    trials = [replace(t, label=None, keywords=["thing"]) for t in showing(2, 1)]
    pipeline.index.add(trials, replace=True)
    renamed = [replace(trial, id=None) for trial in trials]
    run = decode_to_file(pipeline.replace(without=["exemplars"]), renamed, "run.jsonl")
    assert not any(f"Picture {n}" in record["caption"] for n, record in enumerate(run.records))


@pytest.mark.parametrize(
    ("indexed", "decoded", "message"),
    [
        ({}, {}, "Give `stimulus`"),
        ({"stimulus": str}, {}, "Give `stimulus`"),
        ({"stimulus": str}, {"stimulus": "image{}".format}, "one `stimulus` name"),
    ],
)
def test_what_the_guard_cannot_know_evaluate_refuses(cli, pipeline, indexed, decoded, message):
    pipeline.index.add(showing(**indexed)[::2], replace=True)
    trials = showing(**decoded)[1::2]
    run = decode_to_file(pipeline, trials, "run.jsonl").records
    assert "For 30 of the 30 trials" in (error := cli("evaluate", "run.jsonl", status=1).err)
    assert message in error
    assert "held the very reference of 30" in cli("evaluate", "run.jsonl", "--closed-set").out

    blind = decode_to_file(pipeline, [replace(t, reference=None) for t in trials], "blind.jsonl")
    assert [r["caption"] for r in blind.records] == [r["caption"] for r in run]
    with pytest.raises(InputError, match="own reference"):  # as in a run that has no such marks
        evaluate([{k: v for k, v in r.items() if k != "reference_in_index"} for r in run])


def test_a_caption_that_another_class_happens_to_share_is_only_counted(pipeline):
    pipeline.index.add(showing(true_label="old{}".format)[:10:2], replace=True)
    run = decode_to_file(pipeline, showing(true_label="new{}".format)[1::2], "run.jsonl").records
    assert evaluate(run).summary["counts"]["reference_in_index"] == 5


def test_imagenet_eeg_scores_the_same_without_stimuli(data):
    named = read_trials(data / "imagenet_eeg/trials.jsonl")
    scores = []
    for name, trials in {
        "named": named,
        "bare": [replace(t, stimulus=None) for t in named],
    }.items():
        with Pipeline() as pipeline:
            pipeline.index.add(trials, replace=True)
            run = decode_to_file(pipeline, trials, f"{name}.jsonl").records
        scores.append(evaluate(run, metrics="bleu").metrics["bleu4"])
    assert not any(json.dumps(r["reference"]) in json.dumps(r["exemplars"]) for r in run)
    assert scores[1] == pytest.approx(scores[0], abs=0.3)
