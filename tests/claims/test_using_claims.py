"""Claims in runs, prompts, pools, reports and explanations. The trials are simulated."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synapse import InputError, Pipeline, evaluate, read_run, read_trials
from synapse.records import NOTHING_TO_CLAIM
from synapse.trial_files import write_trials

CALIBRATED = "--calibration", "cal.json"


@pytest.fixture
def run(cli, calibrated):
    cli("index", "known.jsonl")
    cli("decode", "new.jsonl", *CALIBRATED, "-o", "run.jsonl")
    return read_run("run.jsonl")


def first_bird(run):
    return next(r for r in run if r["claim"] and r["claim"]["concept"] == "bird")


def test_the_prompt_has_the_claim_and_the_caption_stays_the_best_guess(cli, run):
    assert (
        "{text} ({probability:.2f})".format(**first_bird(run)["claim"]) in first_bird(run)["prompt"]
    )
    assert "Likeliest objects" in run[0]["prompt"]
    cli("decode", "new.jsonl", "-o", "plain.jsonl")
    assert [r["caption"] for r in read_run("plain.jsonl")] == [r["caption"] for r in run]
    for stream in ("claim", "keywords"):
        cli("decode", "new.jsonl", *CALIBRATED, "--without", stream, "-o", f"{stream}.jsonl")
        assert not any(
            "claim" in r or "Likeliest" in r["prompt"] for r in read_run(f"{stream}.jsonl")
        )


def test_a_caption_can_be_held_to_the_claim(cli, run, stub):
    cli("decode", "new.jsonl", *CALIBRATED, "--within-claim", "-o", "held.jsonl")
    for record in read_run("held.jsonl"):
        assert record["caption"] == (record["claim"] or {"text": NOTHING_TO_CLAIM})["text"]
    pipeline = Pipeline().replace(calibration="cal.json", within_claim=True, decoder="openai:stub")
    [record] = pipeline.decode([first_bird(run)])
    assert record["prompt"] in stub.attempts
    assert [word for word in record["keywords"] if word in record["prompt"]] == record[
        "claim_words"
    ][:1]
    assert "--calibration" in cli("decode", "new.jsonl", "--within-claim", "-o", "x", status=1).err


def test_evaluate_counts_claims_as_a_plain_loop_does(cli, run, kinds):
    def is_true(record):
        concept, truth = record["claim"]["concept"].replace(" ", "_"), record["true_label"]
        return concept == truth or concept in known[truth]

    summary = json.loads(cli("evaluate", "run.jsonl", "--json", "-o", "report").out)
    known, made = summary["calibration"]["kinds"], [record for record in run if record["claim"]]
    bits = sum(record["claim_worth"] for record in made if is_true(record)) / len(run)
    expected = [100 * len(made) / len(run), 100 * np.mean(list(map(is_true, made))), bits]
    assert [
        summary["metrics"][m] for m in ("claimed", "claim_true", "claim_bits")
    ] == pytest.approx(expected)
    for control in ("shuffled", "word_only"):
        assert summary["controls"][control]["claim_bits"]["interval"][0] > 0
    curve = summary["claims"]["curve"]
    assert (curve[-1]["coverage"], curve[-1]["true"]) == pytest.approx(expected[:2])
    assert curve[0]["true"] > curve[-1]["true"]
    assert summary["claims"]["calibration_error"] < 8
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert page.index("<h2>Claims") < page.index("<polyline") < page.index("<h2>Captions")

    assert evaluate(run).metrics == summary["metrics"]  # with no manifest, the graph is asked
    cli("ingest", "--remove", "wordnet")
    assert evaluate("run.jsonl").metrics == summary["metrics"]


def test_claims_that_ignore_the_truth_show_no_gain(run):
    truths = np.random.default_rng(0).permutation([record["true_label"] for record in run[::3]])
    moved = [r | {"true_label": str(truths[n // 3])} for n, r in enumerate(run)]
    controls = evaluate(moved, metrics="claims").summary["controls"]["shuffled"]
    assert all(entry["interval"][0] < 0 for entry in controls.values())


def test_pooling_gives_better_claims_that_still_hold(cli, run):
    cli("decode", "new.jsonl", *CALIBRATED, "--pool-by", "Stimulus", "-o", "pooled.jsonl")
    pooled = read_run("pooled.jsonl")
    assert [(r["id"], r["pooled"]) for r in pooled] == [(f"new-{n}", 3) for n in range(120)]
    single, together = evaluate(run).metrics, evaluate("pooled.jsonl").metrics
    assert together["claim_true"] >= 80
    assert together["claim_bits"] > single["claim_bits"]
    shown = cli("evaluate", "pooled.jsonl", "-o", "report").out
    assert "POOLED from 360 trials" in shown
    assert "Captions (pooled)" in shown
    assert Path("report/scores.csv").read_text(encoding="utf-8").splitlines()[1].endswith("True")
    assert "pooled" in cli("evaluate", "pooled.jsonl", "--against", "run.jsonl", status=1).err


def test_a_pool_sums_scores_votes_on_labels_and_averages_latents():
    trials = [
        {
            "run": "A",
            "keywords": "dog, cat, fox",
            "scores": [5, 4, 1],
            "label": "cat",
            "latent": [2, 0],
        },
        {
            "run": "a",
            "keywords": "cat, owl, dog",
            "scores": [6, 3, 2],
            "label": "dog",
            "latent": [0, 1],
        },
        {"run": "a", "label": "dog"},
    ]
    [pool] = Pipeline().pool(trials, "run")
    assert (pool.keywords, pool.scores) == (["cat", "dog", "owl"], [5, 3.5, 2])
    assert (pool.label, pool.label_confidence, pool.latent.tolist()) == ("dog", 0.6667, [0.5, 0.5])
    assert Pipeline().pool(trials[::-1], "run")[0].keywords == pool.keywords


def test_a_pool_of_rows_of_scores_ranks_all_the_candidates(sample):
    row = {"stimulus": "a", "true_label": "park", "candidate_names": ["dog", "ball", "park"]}
    trials = [row | {"candidate_scores": scores} for scores in ([9, 0, 6], [0, 8, 6])]
    [record] = Pipeline().denoise(Pipeline().pool(trials, "stimulus"))
    assert (record["true_rank"], record["ranked_among"], record["scores"]) == (1, 3, [6, 4.5, 4])


def test_a_pool_is_guarded_and_never_made_by_the_truth(cli, kinds, simulate):
    named = simulate("known", 30)
    trials = [
        replace(t, stimulus=None, label=t.true_label, extra={"item": t.stimulus}) for t in named
    ]
    pipeline = Pipeline()
    pipeline.index.add(trials)
    for record, _ in pipeline.gather(pipeline.pool(trials, "item")):
        assert record["reference"] not in record["prompt"]
    with pytest.raises(InputError, match="read the truth"):
        pipeline.pool(trials, "True Label")
    with pytest.raises(InputError, match="90 of 90 trials have no stimulus"):
        pipeline.pool(trials, "stimulus")
    with pytest.raises(InputError, match="different things"):
        pipeline.pool([replace(trial, subject="1") for trial in trials], "subject")


def test_explain_leads_with_the_claim_and_its_words(cli, run):
    bird = first_bird(run)
    shown = cli("explain", "--run", "run.jsonl", "--trial", bird["id"], "--picture", "a.svg").out
    assert shown.splitlines()[1].startswith(f"Claim: {bird['claim']['text']}")
    assert "─▶ bird" in shown
    assert "another prompt" not in shown
    assert bird["claim"]["text"] in Path("a.svg").read_text(encoding="utf-8")
    assert "no scores" in cli("explain", "goose", "eagle", *CALIBRATED).out
    assert "Claim: An animal, perhaps a dog." in cli("demo").out


def test_browser_is_given_the_paths_up_to_the_kind(empty_neo4j, cli, run):
    bird = first_bird(run)
    *_, query = cli("explain", "--run", "run.jsonl", "--trial", bird["id"], "--browser").out.split(
        "\n\n"
    )
    paths = empty_neo4j(query, words=bird["claim_words"], kind="bird", sources=["wordnet"])
    ends = {(word["name"], rest.end_node["name"]) for word, _, rest in paths}
    assert ends == {(word, "bird") for word in bird["claim_words"]}


def test_an_ablation_can_turn_the_claim_off(cli, run):
    write_trials(read_trials("new.jsonl")[:30], "few.jsonl")
    cli("ablate", "few.jsonl", *CALIBRATED, "--variants", "no_claim,noise", "-o", "out")
    assert "claim" not in read_run("out/no_claim.jsonl")[0]
    assert "<h2>The full pipeline: claims" in Path("out/report.html").read_text(encoding="utf-8")


def test_training_calibrates_on_trials_of_its_own(cli, sample, eeg_trials, quick):
    from synapse.frontend.train import train_frontend

    halves = [replace(t, extra=t.extra | {"recording": n // 44}) for n, t in enumerate(eeg_trials)]
    train_frontend(halves[:88], "model", quick(epochs=15))
    used = json.loads(Path("model/model.json").read_text())["training"]
    assert [len(used[part]) for part in ("train", "validation", "calibration")] == [44, 22, 22]
    assert len({*used["train"], *used["validation"], *used["calibration"]}) == 88
    pipeline = Pipeline().replace(frontend="model")
    records = pipeline.denoise(eeg_trials)
    assert [record["seen_in_training"] for record in records] == [True] * 88 + [False] * 8
    assert all(r["claim"]["concept"] == r["true_label"] for r in records[88:] if r["claim"])
    assert any(record["claim"] for record in records[88:])
    assert "claim" not in pipeline.denoise([["dog"]])[0]

    train_frontend(halves[:88], "other", quick(epochs=1))
    with pytest.raises(InputError, match="another front end"):
        pipeline.replace(frontend="other", calibration="model/calibration.json").denoise(eeg_trials)
    train_frontend(eeg_trials[:72], "model", quick(epochs=1, overwrite=True))
    assert not Path("model/calibration.json").exists()
