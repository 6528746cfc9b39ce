import csv
import json
from pathlib import Path

import numpy as np
import pytest

from synapse.evaluation.ablation.variants import variants_of
from synapse.evaluation.controls.noise import noise_trials
from synapse.runs import read_run
from synapse.settings import Settings
from synapse.trials import as_trial

LLM = "--decoder", "openai:stub"
LACKS = {
    "full": set(),
    "no_keywords": {"keywords"},
    "no_label": {"label"},
    "no_exemplars": {"exemplars"},
    "no_facts": {"facts"},
    "keywords_only": {"label", "exemplars", "facts"},
    "sense": {"exemplars", "facts"},
}


def run_of(variant):
    return read_run(f"out/{variant}.jsonl")


@pytest.fixture
def trials(sample, save):
    """The sample's trials, with labels that appear nowhere else and with scores."""
    scores = [round(0.91 - 0.05 * rank, 2) for rank in range(15)]
    marked = [
        trial | {"label": f"label{number}", "scores": scores}
        for number, trial in enumerate(read_run(sample.TRIALS))
    ]
    return save(marked, "trials.jsonl")


def test_each_prompt_lacks_what_its_variant_claims_and_nothing_else(cli, stub, trials):
    cli("ablate", trials, "-o", "out", *LLM)
    for variant, lacks in LACKS.items():
        for record, full in zip(run_of(variant), run_of("full"), strict=True):
            assert record["prompt"] in stub.attempts
            streams = {
                "label": [full["label"]],
                "exemplars": [exemplar["caption"] for exemplar in full["exemplars"]],
                "facts": [fact["text"] for fact in full["facts"]],
                "keywords": ["Keywords, most likely first: " + full["kept"][0]],
            }
            for stream, texts in streams.items():
                assert {text in record["prompt"] for text in texts} == {stream not in lacks}
            assert full["reference"] not in record["prompt"]

    for record in run_of("keywords_only"):
        assert record["dropped"]
        assert not any(f" {word}," in record["prompt"] for word in record["dropped"])
    for record in run_of("sense"):
        pairs = zip(record["keywords"], record["scores"], strict=True)
        assert all(f"{word} ({score:.2f})" in record["prompt"] for word, score in pairs)
    for m in (0, 3, 5):
        for record in run_of(f"m{m}"):
            words = enumerate(record["keywords"])
            assert record["kept"] == [w for rank, w in words if rank < m or record["degree"][w]]
    for noise, full in zip(run_of("noise"), run_of("full"), strict=True):
        assert noise["keywords"] != full["keywords"]
        assert noise["exemplars"] != full["exemplars"]
        assert noise["reference"] == full["reference"]


def test_no_prompt_is_paid_for_twice(cli, stub, trials):
    summary = json.loads(cli("ablate", trials, "-o", "out", *LLM, "--json").out)
    assert set(stub.attempts.values()) == {1}
    assert summary["variants"]["m5"]["same_as"] == "full"
    assert summary["variants"]["no_facts"]["same_as"] is None
    assert [r["caption"] for r in run_of("m5")] == [r["caption"] for r in run_of("full")]
    assert summary["tokens"]["input"] > 0

    assert "m5 = full" in cli("ablate", trials, "-o", "out", *LLM).out
    assert set(stub.attempts.values()) == {1}


def test_a_stopped_ablation_resumes(cli, stub, trials):
    stub.fault = lambda request: "quota" if len(stub.attempts) > 7 else None
    command = "ablate", trials, "-o", "out", *LLM, "--concurrency", 1
    assert "quota" in cli(*command, status=1).err
    stub.fault = lambda request: None
    cli(*command)
    paid = [request.prompt for request in stub.requests if not request.fault]
    assert len(paid) == len(set(paid))
    assert all(record["caption"] for record in run_of("no_exemplars"))


def test_a_variant_that_fails_throughout_is_shown(cli, stub, trials):
    stub.fault = lambda request: None if "label" in request.prompt else "blocked"
    out = cli("ablate", trials, "-o", "out", *LLM, "--variants", "no_label").out
    assert "All variants: 3 failed" in out
    assert "The reply was blocked" in out


def test_chosen_variants_get_one_comparison_and_report(cli, sample):
    cli("ablate", sample.TRIALS, "-o", "out", "--variants", "No-Exemplars,m0")
    summary = json.loads(Path("out/scores.json").read_text(encoding="utf-8"))
    assert list(summary["variants"]) == ["full", "no_exemplars", "m0"]
    full, variant = summary["variants"]["full"], summary["variants"]["no_exemplars"]
    alone = json.loads(cli("evaluate", "out/no_exemplars.jsonl", "--json").out)
    assert variant["metrics"] == alone["metrics"]
    difference = variant["metrics"]["rouge1"] - full["metrics"]["rouge1"]
    assert variant["comparison"]["metrics"]["rouge1"]["gain"] == pytest.approx(difference)
    with Path("out/scores.csv").open(encoding="utf-8-sig") as file:
        assert {row["run"] for row in csv.DictReader(file)} == set(summary["variants"])
    assert "no_exemplars" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_variant_is_the_run_that_decode_makes(cli, sample):
    cli("ablate", sample.TRIALS, "-o", "out")
    for variant, flags in {"m5": [], "m0": ["-m", 0], "no_facts": ["--without", "facts"]}.items():
        cli("decode", sample.TRIALS, "-o", f"{variant}.jsonl", *flags)
        assert read_run(f"{variant}.jsonl") == run_of(variant)


def test_trials_with_only_a_label_can_be_ablated(cli, sample, save):
    fields = "id", "stimulus", "label", "reference"
    trials = save([{name: trial[name] for name in fields} for trial in read_run(sample.TRIALS)])
    variants = json.loads(cli("ablate", trials, "-o", "out", "--json").out)["variants"]
    assert variants["no_facts"]["same_as"] == "full"
    assert variants["keywords_only"]["same_as"] == "no_label"
    assert all(not record["exemplars"] for record in run_of("no_label"))


def test_mistakes_are_refused_before_any_call(cli, stub, trials, save):
    def refusal(*arguments):
        return cli("ablate", *arguments, "-o", "out", *LLM, status=1).err

    assert "Choose from full, no_keywords" in refusal(trials, "--variants", "no_brain")
    assert "true_label" in refusal(save([{"keywords": ["dog"]}]))
    assert "Unknown metric" in refusal(trials, "--metrics", "spice")
    assert not stub.requests


def test_runs_of_other_settings_are_kept_unless_asked(cli, sample):
    command = "ablate", sample.TRIALS, "-o", "out", "--variants", "full"
    cli(*command)
    before = run_of("full")
    assert "--overwrite" in cli(*command, "--max-facts", 1, status=1).err
    assert run_of("full") == before
    cli(*command, "--max-facts", 1, "--overwrite")
    assert run_of("full") != before


def test_optional_parts_get_a_variant_only_where_they_exist():
    def extra(sources, **given):
        settings = Settings.load(**given)
        basic = {variant.name for variant in variants_of(Settings.load(), [])}
        return {v.name: v.changes for v in variants_of(settings, sources) if v.name not in basic}

    assert extra(["conceptnet"]) == {}
    assert extra(["consensus"]) == {"consensus_edges": {"consensus_edges": True}}
    assert extra(["consensus"], consensus_edges=True, exemplar_model="model") == {
        "no_consensus_edges": {"consensus_edges": False},
        "cosine_exemplars": {"exemplar_model": None},
    }


def test_noise_replaces_a_matrix_of_scores():
    row = {"candidate_names": list("abcdefghij")}
    trials = [as_trial(row | {"candidate_scores": scores}) for scores in np.eye(10)]
    best = [trial.candidate_scores.argmax() for trial in noise_trials(trials, seed=0)]
    assert np.sum(best == np.arange(10)) < 4


def test_noise_keeps_the_truth_and_nothing_of_the_signal():
    random = np.random.default_rng(3)
    trials = [
        as_trial(
            {
                "id": n,
                "eeg": 7 + 20 * random.normal(size=(4, 50)),
                "latent": random.normal(size=32),
                "keywords": [f"word{n}", f"other{n}"],
                "scores": [1 + n / 100, n / 100],
                "label": f"class{n}",
                "label_confidence": n / 100,
                "reference": f"Picture {n}.",
            }
        )
        for n in range(100)
    ]
    noise = [as_trial(trial) for trial in noise_trials(trials, seed=0)]

    def column(name, rows):
        return np.array([getattr(trial, name) for trial in rows])

    for name in ("id", "reference"):
        assert (column(name, noise) == column(name, trials)).all()
    for name in ("keywords", "label", "scores", "label_confidence"):
        assert (column(name, noise) == column(name, trials)).mean() < 0.06
    for name in ("eeg", "latent"):
        real, fake = column(name, trials), column(name, noise)
        assert abs(np.corrcoef(real.ravel(), fake.ravel())[0, 1]) < 0.06
        assert fake.std() == pytest.approx(real.std(), rel=0.1)
        assert (fake == column(name, noise_trials(trials, seed=0))).all()
        assert (fake != column(name, noise_trials(trials, seed=1))).any()


def test_every_variant_uses_your_prompt(cli, stub, trials):
    cli("ablate", trials, "-o", "out", *LLM, "--variants", "no_label", "--prompt", "See {label}")
    assert {record["prompt"] for record in run_of("no_label")} == {"See "}
    assert all(record["prompt"].startswith(f"See {record['label']}") for record in run_of("full"))
