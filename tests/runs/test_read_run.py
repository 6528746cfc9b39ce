import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from synapse.errors import InputError
from synapse.runs import read_run

RECORDS = [
    {
        "id": "007",
        "true_label": "café",
        "label_confidence": 0.5,
        "kept": ["ice cream", "猫"],
        "degree": {"猫": 1},
        "reference": "A cat; a dog, too.",
        "caption": 'A "cat".',
        "error": None,
    },
    {"id": "8", "reference": "A dog.", "caption": None, "error": "The reply was empty."},
]
CLEAN = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
TABLE = pd.DataFrame(RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.jsonl", CLEAN.encode()),
        ("run.jsonl", CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        (
            "run.txt",
            CLEAN.replace("caption", "Caption").replace("true_label", "True Label").encode(),
        ),
        ("run.jsonl", CLEAN.replace('"8"', "8").rstrip().encode()),
        ("run.jsonl.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("run.jsonl", TABLE.to_json(orient="records", lines=True).encode()),
        ("run.csv", TABLE.to_csv().encode()),
        ("run.csv", f"My run\n\n{TABLE.to_csv(sep=';', decimal=',', index=False)}".encode()),
        ("run.jsonl", CLEAN.replace("é", "e\u0301").encode()),
    ],
    ids=range(9),
)
def test_a_run_as_people_save_it(name, content):
    Path(name).write_bytes(content)
    assert read_run(name) == RECORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no records"),
        (CLEAN[:-9], "line 2: not valid JSON"),
        ('{"caption": ["a"]}', r"line 1: caption must be text, not list \['a'\]"),
        ('{"kept": [1]}', "line 1: a keyword must be text"),
        ('{"caption": "a", "Caption": "b"}', "caption is given twice"),
        (CLEAN + '{"id": "Total", "label_confidence": 0.5}', "line 3: no caption"),
    ],
    ids=range(6),
)
def test_a_bad_run_names_its_fault(content, message):
    Path("run.jsonl").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_run("run.jsonl")


def test_the_published_thought2text_runs_keep_their_white_space(data):
    paths = sorted(data.glob("imagenet_eeg/thought2text_*.jsonl"))
    assert len(paths) == 3
    for path in paths:
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        pairs = [(record["reference"], record["caption"]) for record in read_run(path)]
        assert pairs == [(row["reference"], row["caption"]) for row in rows]
