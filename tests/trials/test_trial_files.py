import gzip
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synapse.errors import InputError
from synapse.trial_files import read_trials, write_trials
from synapse.trials import as_trial

COLUMNS = {
    "id": ["007", "NA"],
    "eeg": [[[1, 2, 3], [4, 5, 6]], [[0, 0, 0], [1, 1, 1]]],
    "latent": [[0.5, -1.0], [2.0, 0.25]],
    "keywords": [["ice cream", "café"], ["null", "猫"]],
    "scores": [[0.5, 0.25], [1.0, 0.0]],
    "label_confidence": [0.5, 1.0],
    "recording": ["a", "b"],
}
FRAME = pd.DataFrame(COLUMNS)
EXPECTED = [as_trial(row) for row in FRAME.to_dict("records")]
WRITERS = {
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "xlsx": FRAME.to_excel,
    "csv": FRAME.to_csv,
    "tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "excel.csv": lambda path: FRAME.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "arrays.csv": FRAME.map(lambda v: np.array(v) if isinstance(v, list) else v).to_csv,
    "parquet": FRAME.to_parquet,
    "npz": lambda path: np.savez(path, **COLUMNS),
    "compressed.npz": lambda path: np.savez_compressed(path, **COLUMNS),
}


def assert_same(trials, expected):
    np.testing.assert_equal([asdict(t) for t in trials], [asdict(t) for t in expected])


def saved(text, name="trials.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_trials_gzipped_or_not(kind):
    path = Path(f"trials.{kind}")
    WRITERS[kind](path)
    assert_same(read_trials(path), EXPECTED)
    Path("unnamed").write_bytes(gzip.compress(path.read_bytes()))
    assert_same(read_trials("unnamed"), EXPECTED)


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "npz"])
def test_a_truncated_file_is_refused(kind):
    path = Path(f"trials.{kind}")
    WRITERS[kind](path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"truncated|line 2: not valid JSON"):
        read_trials(path)


@pytest.mark.parametrize("name", ["out.jsonl", "out.npz"])
def test_written_trials_read_back(name):
    uneven = [
        as_trial({"id": "a", "keywords": "x, y", "scores": [2, 1], "label": "dog"}),
        as_trial({"id": "b", "keywords": "z", "scores": [3], "label_confidence": 0.5}),
    ]
    for trials in (EXPECTED, uneven):
        write_trials(trials, name)
        assert_same(read_trials(name), trials)


def test_a_failed_write_keeps_the_earlier_file():
    write_trials(EXPECTED, "out.npz")
    with pytest.raises(InputError, match="differs in shape"):
        write_trials([EXPECTED[0], as_trial("dog")], "out.npz")
    assert_same(read_trials("out.npz"), EXPECTED)


def test_numbered_columns_make_lists():
    header = "latent_10,latent_2,Keyword 1,Keyword 2,score1,score2"
    first, second = read_trials(saved(f"{header}\n3,4,dog,cat,2,1\n5,6,bird,,0.5,\n"))
    assert (first.latent.tolist(), first.keywords, first.scores) == ([4, 3], ["dog", "cat"], [2, 1])
    assert (second.keywords, second.scores, second.extra) == (["bird"], [0.5], {})


def test_a_missing_id_follows_the_content():
    def ids(*rows):
        return [trial.id for trial in read_trials(saved("\n".join(["keywords", *rows])))]

    dog, cat, dog_again = ids("dog", "cat", "dog")
    assert len({dog, cat, dog_again, *ids("bird")}) == 4
    assert ids("cat", "dog") == [cat, dog]
    assert read_trials(saved('{"keywords": ["dog"]}', "trials.jsonl"))[0].id == dog


def test_npz_shares_what_is_not_one_a_trial():
    eeg = np.ones((2, 2, 3), np.float32)
    np.savez("t.npz", eeg=eeg, subject=8, sfreq=256.0, ch_names=["Cz", "Oz"], id=[b"a", b"b"])
    first, second = read_trials("t.npz")
    assert (second.id, second.subject, second.extra["sfreq"]) == ("b", "8", 256)
    assert list(second.extra["ch_names"]) == ["Cz", "Oz"]
    assert first.eeg.base is second.eeg.base is not None


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"label": np.array(["dog"], dtype=object)}, "Python objects"),
        ({"id": ["a"], "latent": np.ones((2, 3))}, r"id \(1,\), latent \(2, 3\)"),
        ({"word": ["dog"], "vector": np.ones((1, 3))}, r"It has: word \(1,\), vector \(1, 3\)"),
        ({"latent": [[1, 2], [0, 0]]}, "trial 2: latent is all zeros"),
    ],
)
def test_an_unusable_npz_names_the_cause(arrays, message):
    np.savez("t.npz", **arrays)
    with pytest.raises(InputError, match=f"t.npz.*{message}"):
        read_trials("t.npz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,keywords\n", "holds no trials"),
        ("id,keywords\na,dog\n\na,cat\n", "line 4: line 2 has the id 'a' too"),
        ("id,keywords\na,dog, cat\n", "line 2: 3 cells under 2"),
        ("id,keywords\na,dog\nTotal,\n", "line 3: a trial needs"),
        ('{"latent": [1, 2]}\n{"latent": [1]}', "line 2: latent has 1 values; earlier ones have 2"),
        (json.dumps({"latent": [float("nan")]}), "line 1: latent holds NaN"),
        (json.dumps({"label": "dog"}, indent=2), "one whole object on each line"),
        (json.dumps([{"label": "dog"}, 7], indent=2), "item 2: not an object"),
        (json.dumps([{"label": "dog"}, {}])[:-1], "not valid JSON"),
    ],
)
def test_an_unusable_file_names_the_place_and_cause(text, message):
    with pytest.raises(InputError, match=f"trials.csv.*{message}"):
        read_trials(saved(text))


def test_files_of_the_wrong_kind():
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("trials.csv", "label")
    causes = {"book.xlsx": "damaged", "data.zip": "Unpack it", "absent": "No such", ".": "Cannot"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_trials(name)


@pytest.mark.parametrize("text", ['{"keywords": ["café", "猫"]}', "keywords\ncafé, 猫"])
def test_keywords_from_a_pipe_need_no_utf8_locale_and_no_heavy_import(text):
    script = """import sys
from synapse.trial_files import read_trials
print(ascii(read_trials("/dev/stdin")[0].keywords), {"numpy", "polars", "pyarrow"} & {*sys.modules})
"""
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out = subprocess.check_output([sys.executable, "-c", script], input=text.encode(), env=plain)
    assert out.decode().strip() == f"{['café', '猫']!a} set()"


def test_real_trials(data):
    latents = read_trials(data / "things_eeg2/trials.npz")
    lists = read_trials(data / "things_eeg2/keyword_trials.jsonl.gz")
    assert (len(latents), latents[0].latent.shape) == (200, (1024,))
    assert (len(lists), {len(trial.scores) for trial in lists}) == (2400, {15})


@pytest.mark.parametrize(("cells", "place"), [(",2,3", 1), ("1, ,3", 2), ("1,2,", 3)])
def test_a_blank_in_a_latent_is_refused_and_never_closed_up(cells, place):
    name = saved(f"latent_0,latent_1,latent_2\n{cells}\n")
    pd.read_csv(name, skipinitialspace=True).to_parquet("trials.parquet")
    for path in (name, "trials.parquet"):
        with pytest.raises(InputError, match=f"latent holds .* a blank, at place {place}"):
            read_trials(path)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("dog;;cat;0.9;0.5;0.1", {"dog": 0.9, "cat": 0.1}),
        ("dog;;cat;0,9;;0,1", {"dog": 0.9, "cat": 0.1}),
        (";dog;;;0,9;", {"dog": 0.9}),
        ("dog;;;0,05;;", {"dog": 0.05}),
        ("dog;cat;;1;0,5;", {"dog": 1, "cat": 0.5}),
        ("dog;;cat;0.9;0.5;", "score of 'cat' is blank"),
        ("dog;cat;;;0.9;0.5", "score of 'dog' is blank"),
    ],
)
def test_a_numbered_keyword_gets_the_score_of_its_own_number(cells, expected):
    name = saved(f"keyword_1;keyword_2;keyword_3;score_1;score_2;score_3;latent_1\n{cells};\n")
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_trials(name)
    else:
        [trial] = read_trials(name)
        assert dict(zip(trial.keywords, trial.scores, strict=True)) == expected
        assert trial.latent is None
