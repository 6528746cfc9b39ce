import json
import random
import subprocess
import sys

import pandas as pd
import pytest

from synapse.errors import InputError
from synapse.evaluation import evaluate


def test_scores_are_percentages_with_a_gain_over_each_control(cli, records, save):
    summary = json.loads(cli("evaluate", save(records), "--json").out)
    assert summary["metrics"]["rouge1"] == pytest.approx((100 + 2 * 100 * 2 / 9) / 3)
    assert summary["metrics"]["content_f1"] == pytest.approx((100 + 2 * 40) / 3)
    assert summary["metrics"]["object_named"] == 100
    assert summary["metrics"]["distinct_captions"] == pytest.approx(100 * 16 / 24)
    assert set(summary["controls"]) == {"no_signal", "shuffled"}
    for control in summary["controls"].values():
        assert set(control) == set(summary["metrics"]) - {"distinct_captions"}
        for name, entry in control.items():
            assert entry["score"] + entry["gain"] == pytest.approx(summary["metrics"][name])
            assert entry["interval"][0] - 1e-9 <= entry["gain"] <= entry["interval"][1] + 1e-9
    assert summary["controls"]["shuffled"]["object_named"]["score"] == 100 / 8


def test_results_are_broken_down_by_subject_and_class(records):
    summary = evaluate(records).summary
    assert list(summary["by_subject"]) == ["1", "2", "10"]
    assert summary["by_subject"]["1"]["metrics"]["rougeL"] == 100
    assert summary["by_subject"]["2"]["metrics"]["content_f1"] == pytest.approx(40)
    assert summary["by_class"]["dog"]["trials"] == 3
    assert summary["by_class"]["dog"]["intervals"]["rouge1"] is None


def test_the_order_of_the_file_changes_nothing(records):
    mixed = evaluate(random.Random(0).sample(records, len(records))).summary
    for control, entries in evaluate(records).summary["controls"].items():
        for name, entry in entries.items():
            assert mixed["controls"][control][name]["interval"] == pytest.approx(entry["interval"])


def test_failed_trials_are_shown_and_never_scored(cli, records, save):
    records = [record for record in records if record["subject"] == 1]
    records[0] |= {"caption": None, "error": "HTTP 500"}
    records[1] |= {"caption": "Error: rate limit", "error": "HTTP 500"}
    del records[2]["caption"]
    summary = evaluate(records).summary
    assert summary["metrics"]["rouge1"] == 100
    assert summary["counts"]["failed"] == 3
    assert summary["controls"]["shuffled"]["rouge1"]["trials"] == 5
    assert summary["failures"][2] == {"id": "pizza-1", "error": "no caption"}
    out = cli("evaluate", save(records)).out
    assert "3 failed" in out
    assert "HTTP 500" in out


def test_an_empty_caption_scores_zero_and_is_counted():
    run = [{"reference": "A dog.", "caption": caption} for caption in ("A dog.", "", " . ", "猫")]
    summary = evaluate(run).summary
    assert summary["metrics"]["rouge1"] == 25
    assert summary["counts"]["empty"] == 3


def test_records_may_lack_fields(cli, save):
    run = [
        {"reference": "A dog.", "caption": "A dog."},
        {"reference": "A dog.", "caption": "The cat."},
        {"caption": "Two mice.", "true_label": "mouse"},
        {"caption": "Anything.", "reference": " . "},
    ]
    summary = evaluate(run).summary
    assert summary["metrics"]["rouge1"] == 50
    assert summary["metrics"]["object_named"] == 100
    assert summary["counts"]["without_reference"] == 2
    assert "2 without a reference" in cli("evaluate", save(run), "-o", "report").out


@pytest.mark.parametrize(
    ("caption", "label", "named"),
    [
        ("Two Cell-phones.", "cell_phone", 100),
        ("A phone in a cell.", "cell phone", 0),
        ("A red boat.", "canoe or boat", 100),
        ("A carpet.", "car", 0),
        ("A café.", "Café", 100),
        ("Fallen leaves.", "leaf", 100),
        ("Two shelves.", "shelf", 100),
        ("Three geese.", "goose", 100),
        ("A grape.", "grapes", 100),
        ("A canoe.", "canoe, boat", 100),
        ("A bat.", "bat (animal)", 100),
        ("People see a dog.", "saw", 0),
        ("A short man.", "shorts", 0),
        ("A man in shorts.", "short", 0),
        ("A man fishing.", "fish", 0),
    ],
)
def test_the_object_is_named_by_its_noun_in_either_number(caption, label, named):
    assert evaluate([{"caption": caption, "true_label": label}]).metrics["object_named"] == named


def test_pruning_is_set_beside_truncation_trial_by_trial():
    truth = {"true_label": "dog", "reference": "Dogs on the grass."}
    run = [
        {"keywords": ["cat", "Cat", "Dog", "car", "grass"], "kept": ["cat", "grass"]},
        {
            "keywords": ["cat", "dog", "car", "sky"],
            "kept": ["dog"],
            "dropped": ["cat", "car", "sky"],
        },
    ]
    summary = evaluate([record | truth for record in run], metrics="keywords").summary
    scores = {
        name: [entry["score"] for entry in control.values()]
        for name, control in summary["controls"].items()
    }
    assert scores == {"truncation": [50, 25, 25], "unpruned": [100, 37.5, 75]}
    assert summary["metrics"] == {
        "true_concept_kept": 50,
        "keyword_precision": 75,
        "keyword_recall": 50,
        "pruning_rate": 62.5,
    }
    assert summary["pruning"]["words_kept"] == 1.5
    assert summary["pruning"]["words_dropped"] == 2.5


def test_the_output_of_denoise_gets_keyword_scores_only(cli, sample, tmp_path):
    denoised = tmp_path / "denoised.jsonl"
    denoised.write_text(cli("denoise", "--input", sample.TRIALS, "--json").out, encoding="utf-8")
    summary = json.loads(cli("evaluate", denoised, "--json", "-o", "report").out)
    assert summary["counts"]["failed"] == 0
    assert "rouge1" not in summary["metrics"]
    assert summary["controls"]["unpruned"]["keyword_precision"]["gain"] > 0
    assert "no trial has a caption" in cli("evaluate", denoised, "--metrics", "bleu", status=1).err


def test_runs_are_paired_by_id_on_what_both_scored(cli, records, save):
    other = [record | {"caption": record["reference"]} for record in reversed(records)]
    for record in other:
        if record["subject"] == 1:
            record["error"] = "blocked"
    arguments = "evaluate", save(records), "--against", save(other, "other.jsonl")
    comparison = json.loads(cli(*arguments, "--json").out)["comparison"]
    assert (comparison["paired_by"], comparison["failed"]) == ("id", 8)
    entry = comparison["metrics"]["content_f1"]
    assert [entry["gain"], *entry["interval"], entry["trials"]] == pytest.approx([-60] * 3 + [16])
    assert "-60.0 [-60.0, -60.0]" in cli(*arguments).out


def test_runs_whose_ids_mean_other_trials_are_paired_by_stimulus(records):
    numbered = [[r | {"id": n} for n, r in enumerate(run)] for run in (records, records[::-1])]
    comparison = evaluate(*numbered).summary["comparison"]
    assert comparison["paired_by"] == "stimulus"
    assert comparison["metrics"]["rouge1"]["gain"] == pytest.approx(0)


def test_runs_of_other_trials_are_not_compared(records):
    with pytest.raises(InputError, match="share no stimulus"):
        evaluate(records[:3], records[3:])
    with pytest.raises(InputError, match="references differ for id dog-1"):
        evaluate(records, [record | {"reference": "Something else."} for record in records])


def test_a_run_saved_from_a_spreadsheet_scores_the_same(records):
    table = pd.DataFrame(records).rename(columns=lambda name: name.replace("_", " ").title())
    table.to_csv("run.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    unnamed = {"run": "", "conclusion": ""}
    assert evaluate("run.csv").summary | unnamed == evaluate(records).summary | unnamed


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        ([{"caption": "A dog."}], [], "no trial has a reference"),
        ([{"reference": "A dog."}], [], "no trial has a caption"),
        ([{"reference": "A dog.", "error": "No quota."}], [], "every trial failed"),
        ([{"reference": {"text": "A dog."}, "caption": "A dog."}], [], "line 1: reference"),
        ([{"reference": "A dog.", "caption": "dog " * 30_000}], [], "limit is 100,000"),
        ([], ["--metrics", "spice"], "Unknown metric spice"),
        ([], ["--metrics", "judge"], "--judge provider:model"),
        ([], ["--protocol", "mine"], "'standard', 'published' or 'coco'"),
    ],
)
def test_bad_input_gets_one_line(cli, save, run, options, message):
    [line] = cli("evaluate", save(run), *options, status=1).err.splitlines()
    assert message in line


def test_the_default_needs_no_extra(records, save):
    """And an extra that is missing is named."""
    program = (
        "import sys; from importlib.machinery import PathFinder as P; find = P.find_spec;"
        "P.find_spec = lambda name, *a: None if name in sys.argv[1].split() else find(name, *a);"
        "from synapse.cli import main; main(sys.argv[2:])"
    )
    missing = "torch transformers bert_score matplotlib pandas"
    command = [sys.executable, "-c", program, missing, "evaluate", save(records)]
    default = subprocess.run([*command, "-o", "report"], capture_output=True, text=True)
    assert default.returncode == 0, default.stderr
    extra = subprocess.run([*command, "--metrics", "bertscore"], capture_output=True, text=True)
    assert 'pip install ".[metrics]"' in extra.stderr


def test_the_command_spares_what_nltk_does_not_need_and_leaves_it_importable(run_file):
    script = (
        "import sys, contextlib; from synapse.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['evaluate', sys.argv[1], '--json'])\n"
        "assert 'nltk' in sys.modules and 'scipy' not in sys.modules; import scipy.stats"
    )
    subprocess.run([sys.executable, "-c", script, run_file], check=True)
