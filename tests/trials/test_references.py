import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synapse import InputError, Pipeline, read_run, read_trials
from synapse.trial_files import write_trials
from synapse.trials import as_trial
from synapse.trials.ids import id_of

SEVERAL = ["A dog, wet, runs.", 'The dog\'s ball is "red".', "Café scene"]
LISTS = [SEVERAL, ["A cat."]]
PADDED = [SEVERAL, ["A cat.", "", ""]]


def frame(name, cells=LISTS):
    return pd.DataFrame({"id": ["a", "b"], "label": "dog", name: cells})


WRITERS = {
    "jsonl": lambda path, name: frame(name).to_json(path, orient="records", lines=True),
    "json": lambda path, name: frame(name).to_json(path, orient="records"),
    "xlsx": lambda path, name: frame(name).to_excel(path),
    "csv": lambda path, name: frame(name).to_csv(path),
    "json.csv": lambda path, name: frame(name, list(map(json.dumps, LISTS))).to_csv(path),
    "numpy.csv": lambda path, name: frame(name, list(map(np.array, LISTS))).to_csv(path),
    "padded.csv": lambda path, name: frame(name, [SEVERAL, ["A cat.", np.nan, None]]).to_csv(path),
    "parquet": lambda path, name: frame(name).to_parquet(path),
    "numbered.csv": lambda path, name: (
        pd.DataFrame(PADDED, columns=[f"{name} {n}" for n in (1, 2, 3)])
        .assign(label="dog")
        .to_csv(path)
    ),
}


@pytest.mark.parametrize("name", ["references", "Reference"])
@pytest.mark.parametrize("kind", WRITERS)
def test_trials_and_runs_hold_several_in_every_format(kind, name):
    WRITERS[kind](path := f"file.{kind}", name)
    expected = [(SEVERAL[0], SEVERAL), ("A cat.", None)]
    assert [(t.reference, t.references) for t in read_trials(path)] == expected
    assert [(r["reference"], r.get("references")) for r in read_run(path)] == expected


@pytest.mark.parametrize("name", ["out.npz", "out.jsonl"])
def test_they_are_written_and_read_back(name):
    np.savez("in.npz", label=["dog", "cat"], references=PADDED)
    write_trials(read_trials("in.npz"), name)
    assert [trial.references for trial in read_trials(name)] == [SEVERAL, None]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"references": "A dog, wet | A cat; dry"}, ["A dog, wet", "A cat; dry"]),
        ({"references": "A dog, wet\r\nA cat\n"}, ["A dog, wet", "A cat"]),
        ({"references": "A dog, wet; A cat"}, ["A dog, wet", "A cat"]),
        ({"references": "A dog, wet"}, ["A dog, wet"]),
        ({"reference": "A dog; wet | cold"}, ["A dog; wet | cold"]),
        ({"reference": "[Noise] A dog [barks]"}, ["[Noise] A dog [barks]"]),
        ({"reference": "A", "references": ["B", "C"]}, ["A", "B", "C"]),
        ({"reference": "B", "references": ["A", "B", "B"]}, ["A", "B", "B"]),
        ({"reference": 7, "references": "[]"}, ["7"]),
    ],
)
def test_what_makes_one_reference_and_what_several(fields, expected):
    trial = as_trial(fields)
    assert (trial.references or [trial.reference]) == expected
    assert as_trial(trial) == trial


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("['A dog', 'A ca", "does not end"),
        ("['A dog' ... 'A cat']", "abridged"),
        ([["a", "dog"]], "a list of captions"),
        ([{"caption": "A dog"}], "must be text"),
        (["A dog"] * 1001, "the limit is 1,000"),
    ],
)
def test_an_unusable_list_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        as_trial({"references": value})


def test_the_truth_does_not_change_an_id():
    assert id_of(as_trial({"keywords": "dog", "references": SEVERAL})) == id_of(as_trial("dog"))


def test_they_reach_the_record_and_no_prompt(sample, cli):
    trial = {"stimulus": "s", "keywords": ["dog", "grass"], "references": SEVERAL}
    Path("t.jsonl").write_text("\n".join(json.dumps(trial | {"id": n}) for n in "ab"))
    cli("decode", "t.jsonl", "-o", "run.jsonl")
    cli("decode", "t.jsonl", "-o", "pooled.jsonl", "--pool-by", "stimulus")
    for record in read_run("run.jsonl") + read_run("pooled.jsonl"):
        assert (record["reference"], record["references"]) == (SEVERAL[0], SEVERAL)
        assert not any(caption in record["prompt"] for caption in SEVERAL)


def test_any_of_them_in_the_index_is_reported(sample):
    indexed = read_trials(sample.PAST_TRIALS)[0].reference
    with Pipeline() as pipeline:
        [record] = pipeline.decode([{"keywords": "dog", "references": ["A new one.", indexed]}])
    assert record["reference_in_index"] == "unnamed_stimulus"
