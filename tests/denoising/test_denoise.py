import json
import subprocess
import sys

import numpy as np
import pytest

import synapse
from synapse.denoising.facts import fact
from synapse.keywords.vocabulary import Vocabulary


def denoised(cli, *arguments):
    return [json.loads(line) for line in cli("denoise", "--json", *arguments).out.splitlines()]


def test_spelling_lemmas_repeats_and_unknown_words(sample, cli):
    words = ["Ice Cream", "Dogs", "zzz", "dog", "cone", "PARK", "clock"]
    (record,) = denoised(cli, *words, "-m", 0, "--method", "paper")
    assert record["kept"] == ["Ice Cream", "Dogs", "cone", "PARK"]
    assert record["dropped"] == ["zzz", "clock"]
    assert record["unknown"] == ["zzz"]
    assert [(f["start"], f["end"], f["text"]) for f in record["facts"]] == [
        ("Dogs", "PARK", "dog is found at park")
    ]


def test_with_no_edges_the_first_m_are_kept(sample, cli):
    (record,) = denoised(cli, "clock", "boat", "zzz", "pizza", "-m", 3, "--method", "paper")
    assert (record["kept"], record["dropped"]) == (["clock", "boat", "zzz"], ["pizza"])


def test_a_weight_of_exactly_one_counts_and_a_lighter_one_does_not(sample, cli):
    (record,) = denoised(cli, "bench", "room", "piano")
    assert record["degree"] == {"bench": 1, "room": 1, "piano": 2}


def test_the_table_tells_isolated_from_absent(sample, cli):
    table = cli("denoise", "dog", "park", "clock", "zzz\x1b[2J", "-m", 0, "--method", "paper").out
    assert "dropped  isolated" in table
    assert "dropped  not in the graph" in table
    assert "dog is found at park (weight 2)" in table
    assert "\x1b" not in table


@pytest.mark.parametrize(
    ("relation", "text"),
    [
        *[("UsedFor", "a b is used for c"), ("CapableOf", "a b can c")],
        *[("elicits", "a b elicits c"), ("inhibit", "a b inhibits c")],
        *[("dbpedia/genre", "a b has the genre c"), ("dbpedia/knownFor", "a b is known for c")],
        *[("EVOKED_BY", "a b is evoked by c"), ("born_in", "a b is born in c")],
        *[("INGREDIENTS", "a b has the ingredient c"), ("categories", "a b has the category c")],
        *[("innervates", "a b innervates c"), ("co-occurs_with", "a b co occurs with c")],
        *[("notElicits", "a b does not elicit c"), ("P31", "a b is linked by P31 to c")],
    ],
)
def test_facts_read_as_english(relation, text):
    assert fact("a_b", relation, "c", 1, {"a_b": "A B", "c": "cs"})["text"] == text


def test_flag_over_environment_over_file(sample, cli, monkeypatch, tmp_path):
    words = ["clock", "boat", "pizza", "guitar", "--method", "paper"]
    (tmp_path / ".env").write_text("SYNAPSE_PROTECTED=1\n")
    assert len(denoised(cli, *words)[0]["kept"]) == 1
    monkeypatch.setenv("SYNAPSE_PROTECTED", "2")
    assert len(denoised(cli, *words)[0]["kept"]) == 2
    assert len(denoised(cli, *words, "-m", 3)[0]["kept"]) == 3


def test_equation_1_ranks_by_cosine_whatever_the_batch():
    rng = np.random.default_rng(0)
    vectors, latents = (
        rng.normal(size=(300, 32)) * rng.uniform(1, 9, (300, 1)),
        rng.normal(size=(9, 32)),
    )
    vocabulary = Vocabulary([str(row) for row in range(300)], vectors)
    cosines = latents @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T
    words, scores = vocabulary.top(latents, 15)
    assert words == np.argsort(-cosines)[:, :15].astype(str).tolist()
    assert vocabulary.top(latents[4:5], 15) == (words[4:5], scores[4:5])
    assert len(vocabulary.top(latents, 1000)[0][0]) == 300


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either keywords or --input"),
        (["latents.jsonl"], "--input latents.jsonl"),
        (["dog", "-m", -1], "protected"),
        (["dog", "--method", "best"], "'paper'"),
        (["--input", "latents.jsonl"], "--vocabulary"),
        (
            ["--input", "latents.jsonl", "--vocabulary", "words.npz"],
            "2 dimensions but the vocabulary has 3",
        ),
        (["--input", "latents.jsonl", "--vocabulary", "latents.jsonl"], "not NPZ"),
        (["--input", "latents.jsonl", "--vocabulary", "zero.npz"], "'dog' is all zero"),
    ],
)
def test_bad_input_gets_one_line(sample, cli, tmp_path, arguments, cause):
    (tmp_path / "latents.jsonl").write_text('{"latent": [1, 2]}\n')
    np.savez("words.npz", word=["dog"], vector=np.ones((1, 3)))
    np.savez("zero.npz", word=["dog"], vector=np.zeros((1, 2)))
    error = cli("denoise", *arguments, status=1).err
    assert cause in error
    assert error.count("\n") == 1


def test_status_names_what_is_missing_then_what_is_there(graph_engine, cli, request):
    empty = cli("status").out
    assert "Run `synapse ingest`" in empty
    assert "Run `synapse index TRIALS`" in empty
    request.getfixturevalue("sample")
    full = json.loads(cli("status", "--json").out)
    assert full["graph"]["contents"]["edges"]["edges"] == 35
    assert full["exemplars"]["contents"]["count"] == 12


def test_the_demo_leaves_the_users_stores_alone(cli, home, monkeypatch):
    monkeypatch.setenv("SYNAPSE_NEO4J_URI", "not used")
    shown = cli("demo").out
    captions = [line for line in shown.splitlines() if line.startswith("Caption:")]
    assert all(w in c for w, c in zip(["mushroom", "piano", "dog"], captions, strict=True))
    assert "illustrative" in shown
    assert shown.endswith("synapse ingest\n")
    assert not home.exists()


def test_help_imports_nothing_heavy():
    script = "import sys, synapse.cli; synapse.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "polars", "langchain_core", "torch"}.intersection(loaded)


def test_every_public_name_resolves():
    assert all(getattr(synapse, name) for name in synapse.__all__)


def test_a_repeated_keyword_is_shown_with_its_best_score(sample, cli, tmp_path):
    (tmp_path / "t.csv").write_text('keywords,scores\n"moss, forest, moss","0.9, 0.5, 0.1"\n')
    rows = [line.split()[:2] for line in cli("denoise", "--input", "t.csv").out.splitlines()]
    assert rows[2:4] == [["moss", "0.900"], ["forest", "0.500"]]
