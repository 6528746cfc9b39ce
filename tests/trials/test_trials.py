import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synapse.errors import InputError
from synapse.settings import MAX_KEYWORDS
from synapse.trials import FIELDS, Trial, as_trial

WORDS = ["Ice Cream", "dog", "null"]


@pytest.mark.parametrize(
    "keywords",
    [
        'Ice Cream, dog; "null"',
        " Ice Cream ,dog,,null, ",
        "Ice Cream|dog|null",
        "Ice Cream\r\ndog\r\nnull",
        "“Ice Cream”, ‘dog’, 'null'",
        '"Ice Cream" "dog" "null"',
        "[Ice Cream, dog, null]",
        'c("Ice Cream", "dog", "null")',
        str(WORDS),
        str(tuple(WORDS)),
        str(np.array(WORDS)),
        repr(np.array(WORDS)),
        str(list(np.array(WORDS))),
        json.dumps(WORDS),
        np.array([*WORDS, ""]),
        tuple(WORDS),
    ],
)
def test_keywords_as_typed_or_printed(keywords):
    assert as_trial(keywords).keywords == WORDS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('"salt, coarse", dog', ["salt, coarse", "dog"]),
        ("dog's bowl, cats' toy", ["dog's bowl", "cats' toy"]),
        ("[CLS], dog, [SEP]", ["[CLS]", "dog", "[SEP]"]),
        ("u.s.a., {cat}, 007", ["u.s.a.", "{cat}", "007"]),
        ("cafe\u0301，猫", ["café", "猫"]),
    ],
)
def test_punctuation_inside_a_keyword_stays(text, words):
    assert as_trial(text).keywords == words


@given(st.lists(st.text("ab ,;'\"\\[]é猫🐶", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_printed_list_reads_back(words):
    for text in (str(words), json.dumps(words), str(np.array(words))):
        assert as_trial(text).keywords == words


@pytest.mark.parametrize(
    "scores",
    [
        "0.5, 0.25",
        "0.5,0.25",
        "0,5; 0,25",
        "0,5, 0,25",
        "[5e-1 2.5e-1]",
        "tensor([0.5000, 0.2500])",
        repr(np.float32([0.5, 0.25])),
        str(list(np.float32([0.5, 0.25]))),
        ["0.5", np.float32(0.25)],
    ],
)
def test_scores_as_typed_or_printed(scores):
    assert as_trial({"keywords": "a, b", "scores": scores}).scores == [0.5, 0.25]


def test_fields_are_normalised():
    given = {"ID": 7.0, "Subject": np.int64(3), "True Label": " dog ", "labelConfidence": "0,5"}
    trial = as_trial(given | {"label": float("nan"), "stimulus": "", "Session": 2})
    assert trial == Trial(
        id="7", subject="3", true_label="dog", label_confidence=0.5, extra={"Session": 2}
    )
    assert as_trial(trial) == trial


def test_a_row_of_pandas_and_a_bare_latent_are_trials():
    row = pd.DataFrame({"id": [1], "keywords": [WORDS]}).iloc[0]
    assert as_trial(row) == Trial(id="1", keywords=WORDS)
    assert as_trial(np.array([1.0, 2.0])).latent.tolist() == [1, 2]


def test_arrays_are_not_copied():
    eeg, latent = np.ones((2, 3), np.float32), np.ones(3, np.float32)
    trial = as_trial({"eeg": eeg, "latent": latent})
    assert trial.eeg is eeg
    assert trial.latent is latent


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"id": "a", "words": ["dog"]}, "needs eeg, latent, keywords or label. It has: words"),
        ([], "needs eeg"),
        ({"label": "a", "Label": "b"}, "label is given twice"),
        ({"label": ["dog"]}, "label must be text"),
        ({"label": True}, "label must be text"),
        ({"label": "\udcff"}, "not valid Unicode"),
        ({"label": "x" * 10_001}, "limit is 10,000"),
        ({"label": "dog", "label_confidence": 75}, "from 0 to 1"),
        ({"keywords": 3}, "list of words"),
        (["dog", 3], "keyword must be text"),
        ([["dog", 0.5]], "keyword must be text"),
        ("[('dog', 0.5)]", "one whole list"),
        ("['dog', 'ca", "one whole list"),
        ("['dog' ... 'cat']", "abridged"),
        ("dog cat mouse bird fish", "put commas between"),
        (["x" * 201], "limit is 200"),
        (["dog"] * (MAX_KEYWORDS + 1), "limit is 1,000"),
        ({"keywords": "a, b", "scores": [1]}, "2 keywords but 1 scores"),
        ({"keywords": "a", "scores": [float("nan")]}, "NaN"),
        ({"keywords": "a", "scores": ["high"]}, "not a number"),
        ({"latent": [1, float("nan")]}, "NaN or infinity"),
        ({"latent": [1, 1e300]}, "NaN or infinity"),
        (Trial(latent=np.zeros(4)), "all zeros"),
        ({"latent": np.ones((2, 3))}, r"\(d,\), not \(2, 3\)"),
        ({"latent": [1, None]}, "numbers only"),
        ({"latent": str(np.ones(1024))}, "abridged"),
        ({"latent": np.ones(300_000)}, "limit is 262,144"),
        ({"eeg": [[1, 2], [3]]}, "different lengths"),
    ],
)
def test_an_unusable_trial_is_refused_in_one_line(value, message):
    with pytest.raises(InputError, match=message) as refusal:
        as_trial(value)
    assert "\n" not in str(refusal.value)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.parametrize("name", FIELDS)
@given(value=json_values)
def test_any_json_value_is_accepted_or_refused_cleanly(name, value):
    try:
        trial = as_trial({"label": "dog", name: value})
    except InputError:
        return
    assert repr(as_trial(trial)) == repr(trial)


@pytest.mark.parametrize(
    ("keywords", "scores", "expected"),
    [
        ("a", "0,05", [0.05]),
        ("a", "-1,5E-02", [-0.015]),
        ("a, b", "5,1", [5, 1]),
        ("a,,b", "0.9,,0.1", [0.9, 0.1]),
        ("a, b", "0,9; 0,1;", [0.9, 0.1]),
        (["a", "", "b"], [0.9, None, 0.1], [0.9, 0.1]),
        (["a", "b", ""], [-2, -3, 0], [-2, -3]),
        ("a, b, c", [0.5, 0.5, 0.5], [0.5, 0.5, 0.5]),
        ("a, b, c", [3, 2, 1], [3, 2, 1]),
        ("a, b, c", [1, 2, 3], None),
        ("a, b, c", "0, 1, 2", None),
        (["a", "", "c"], [1, None, 3], None),
    ],
)
def test_scores_stay_with_their_keywords_and_ranks_are_no_scores(keywords, scores, expected):
    trial = as_trial({"keywords": keywords, "scores": scores})
    assert (trial.keywords[0], trial.scores) == ("a", expected)


@pytest.mark.parametrize("scores", [[0.1, 0.5, 0.9], [0.9, 0.1, 0.5], [2, 1, 3], [0, 1, 1], [0, 1]])
def test_scores_that_rise_are_refused_with_both_ways_out(scores):
    with pytest.raises(InputError, match=r"rises from '[ab]'.*Sort both.*distances"):
        as_trial({"keywords": ["a", "b", "c"][: len(scores)], "scores": scores})


def test_an_earlier_run_s_record_keeps_its_rising_scores():
    assert as_trial({"keywords": "a, b", "scores": [0.1, 0.9], "kept": ["a"]}).scores == [0.1, 0.9]


@pytest.mark.parametrize("latent", ["1,,3", "1; ;3", "[1, , 3]", ",2,3"])
def test_a_blank_in_a_typed_latent_is_refused(latent):
    with pytest.raises(InputError, match="a blank, at place"):
        as_trial({"latent": latent})
