import csv
import html
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from support import unavailable
from synapse import InputError, compare, evaluate
from synapse.evaluation.gains import Gain
from synapse.evaluation.run_names import distinct_names
from synapse.evaluation.statistics.intervals import holm

AWKWARD = ["a_b 100% R&D", r"[x] #1 $5 {\bad} ~^ <b>|*", "α=0.5 café"]


def classifier(skill, seed, subjects=1, trials=100):
    """Each trial has a stimulus of its own, of one of four classes."""
    random, names = np.random.default_rng(seed), ["dog", "cat", "cow", "hen"]
    return [
        {"id": f"{s}-{n}", "stimulus": f"{s}-{n}", "subject": s, "true_label": names[n % 4]}
        | {"label": names[n % 4 if random.random() < skill else random.integers(4)]}
        for s in range(1, subjects + 1)
        for n in range(trials)
    ]


def right(run):
    return np.array([100.0 * (record["label"] == record["true_label"]) for record in run])


@pytest.fixture
def awkward(cli, records, save):
    """A comparison in `out` of three runs whose names are full of markup."""
    for record in records:
        record.update(label=record["true_label"], subject=f"sub_{record['subject']}")
    runs = [records, [r | {"caption": r["reference"]} for r in records]]
    runs.append([r | {"caption": "A thing.", "label": "dog"} for r in records])
    named = [
        f"{n}={save(run, f'{at}.jsonl')}"
        for at, (n, run) in enumerate(zip(AWKWARD, runs, strict=True))
    ]
    return json.loads(cli("compare", *named, "-o", "out", "--json").out)


def test_differences_are_students_with_holms_correction():
    runs = {
        name: classifier(skill, n)
        for n, (name, skill) in enumerate(zip("abc", (0.3, 0.5, 0.35), strict=True))
    }
    summary = compare(runs).summary
    assert summary["comparisons"] == 4  # two runs, on accuracy and balanced accuracy
    for name, tests_left in (("b", 4), ("c", 2)):  # the classes are even, so the metrics tie
        test = stats.ttest_rel(right(runs[name]), right(runs["a"]))
        entry = summary["runs"][name]["differences"]["accuracy"]
        assert entry["interval"] == pytest.approx(test.confidence_interval(), abs=0.02)
        assert entry["p"] == pytest.approx(min(1, tests_left * test.pvalue), rel=0.01)
    other = compare(runs, baseline="b").summary["runs"]
    assert other["a"]["differences"]["accuracy"]["gain"] == pytest.approx(
        -summary["runs"]["b"]["differences"]["accuracy"]["gain"]
    )


def test_holms_correction_steps_down():
    assert holm([0.04, 0.01, None, 0.03, 0.9]) == pytest.approx([0.09, 0.04, None, 0.09, 0.9])
    assert Gain(5, [1, 9], p=0.09).verdict == "unclear"


def test_equal_decoders_seldom_differ_anywhere_in_a_table():
    found = 0
    for seed in range(20):
        runs = compare({n: classifier(0.3, [seed, n], trials=60) for n in range(8)}).summary["runs"]
        found += any(d["p"] < 0.05 for run in runs.values() for d in run["differences"].values())
    assert found <= 2


def test_each_subject_counts_alike_however_many_trials_it_has():
    runs = {"a": classifier(0.2, 0, subjects=3)[70:], "b": classifier(0.8, 1, subjects=3)[70:]}
    summary, means = compare(runs).summary, {}
    for name, run in runs.items():
        means[name] = [part.mean() for part in np.split(right(run), [30, 130])]
        found = summary["runs"][name]
        assert [each["accuracy"] for each in found["by_subject"].values()] == pytest.approx(
            means[name]
        )
        assert found["metrics"]["accuracy"] == pytest.approx(np.mean(means[name]))
        assert found["deviations"]["accuracy"] == pytest.approx(np.std(means[name], ddof=1))
    gain = summary["runs"]["b"]["differences"]["accuracy"]["gain"]
    assert gain == pytest.approx(np.mean(means["b"]) - np.mean(means["a"]))
    assert summary["conclusion"].endswith(
        "does better. Only b clearly beats its controls on meaning."
    )


def test_runs_are_compared_on_what_all_share_and_the_count_is_shown(cli, records, save):
    failing = [r | {"error": "blocked"} if r["subject"] == 1 else r for r in records]
    files = save(records, "a.jsonl"), save(records[6:], "b.jsonl"), save(failing, "c.jsonl")
    runs = compare(files).summary["runs"]
    expected = evaluate([r for r in records[6:] if r["subject"] != 1]).metrics["rouge1"]
    assert [(r["shared"], r["metrics"]["rouge1"]) for r in runs.values()] == [
        (12, pytest.approx(expected))
    ] * 3
    out = cli("compare", *files).out
    assert "the 12 trials of 2 subjects that they share" in out
    assert "12 of a's 24, 6 of b's 18 and 12 of c's 24" in out


def test_a_metric_is_taken_on_the_trials_where_every_run_has_it(records):
    partial = [r if r["subject"] == 1 else r | {"reference": None} for r in records]
    runs = compare({"whole": records, "partial": partial}).summary["runs"].values()
    assert {(run["trials_scored"]["rouge1"], run["metrics"]["rouge1"]) for run in runs} == {
        (8, 100)
    }


def test_another_systems_map_is_paired_with_our_run(records, save):
    Path("theirs.json").write_text(json.dumps({r["id"]: r["reference"] for r in records}))
    truth = {r["id"]: r["reference"] for r in records}
    summary = compare([save(records), "theirs.json"], references=truth).summary
    assert summary["paired_by"] == "id"
    assert summary["runs"]["theirs"]["differences"]["content_f1"]["gain"] == pytest.approx(40)


def test_a_file_for_each_subject_gives_the_published_table(cli, data):
    folder = data / "nsd_captions"
    runs = [f"{name}={folder}/{name}_*.json" for name in ("braincap", "umbrae")]
    options = "--references", folder / "references.json", "--protocol", "coco", "--metrics", "bleu"
    umbrae = json.loads(cli("compare", *runs, *options, "--json").out)["runs"]["umbrae"]
    published = {"sub01": 19.03, "sub02": 18.41, "sub05": 19.03, "sub07": 17.13}
    found = {subject: scores["bleu4"] for subject, scores in umbrae["by_subject"].items()}
    assert found == pytest.approx(published, abs=0.05)
    assert umbrae["deviations"]["bleu4"] == pytest.approx(0.9, abs=0.02)
    assert umbrae["differences"]["bleu4"]["gain"] == pytest.approx(18.40 - 14.04, abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pooled": 4}, "only one of them is pooled"),
        ({"reference": "Something else."}, "references differ"),
        ({"id": None, "stimulus": "other"}, "share no stimulus"),
        ({"error": "blocked"}, "failed in one of them"),
        ({"seen_in_training": True}, "seen in training"),
        ({"caption": None, "label": "dog"}, "failed in one of them"),
    ],
)
def test_runs_that_are_not_alike_are_refused(records, change, message):
    with pytest.raises(InputError, match=message):
        compare({"a": records, "b": records, "c": [record | change for record in records]})


def test_retrieval_among_other_numbers_of_candidates_is_left_out(cli, records, save):
    files = [
        save(
            [record | {"true_rank": 2, "ranked_among": size} for record in records], f"{size}.jsonl"
        )
        for size in (50, 200)
    ]
    assert "top1" not in compare(files).summary["metrics"]
    assert "top1" not in evaluate(*files).summary["comparison"]["metrics"]
    assert "Retrieval is left out" in cli("compare", *files).out
    assert "candidates differ" in cli("compare", *files, "--metrics", "retrieval", status=1).err


def test_pooled_runs_are_called_so_in_every_file(cli, records, save):
    pooled = [record | {"pooled": 4} for record in records]
    cli("compare", save(pooled, "a.jsonl"), save(pooled, "b.jsonl"), "-o", "out")
    for name in ("tables.tex", "tables.md", "report.html"):
        assert "Captions (pooled)" in Path("out", name).read_text(encoding="utf-8")
    assert "Pooled over trials" in Path("out/scores.svg").read_text(encoding="utf-8")
    assert Path("out/scores.csv").read_text(encoding="utf-8").splitlines()[1].endswith("True")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run.jsonl"], "two runs or more"),
        (["run.jsonl", "b=none*.jsonl"], "There is no file for b=none*.jsonl"),
        (["run.jsonl", "b=run.jsonl", "--baseline", "c"], "no run c to be the baseline: run, b"),
        (["run.jsonl", "run=run.jsonl"], "Two runs would be called run"),
        (["a=run.jsonl", "b=run.jsonl", "b=run.jsonl"], "the same file twice"),
    ],
)
def test_a_mistake_gets_one_line(cli, records, save, arguments, message):
    save(records)
    [line] = cli("compare", *arguments, status=1).err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["x/a.jsonl", "y/b.csv.gz"], ["a", "b"]),
        (["/r/lr=0.1/out/run.jsonl", "/r/lr=0.2/out/run.jsonl"], ["lr=0.1", "lr=0.2"]),
        (["a/full.jsonl", "a/m0.jsonl", "b/full.jsonl"], ["a/full", "a/m0", "b/full"]),
        (["run.jsonl", "old/run.jsonl"], ["run", "old"]),
        (["run.jsonl", "run.csv"], ["run.jsonl", "run.csv"]),
        (["run.jsonl", "run.jsonl"], ["run (1)", "run (2)"]),
    ],
)
def test_runs_are_named_by_what_sets_them_apart(paths, names):
    assert distinct_names(paths) == names


def test_the_latex_compiles_fits_the_page_and_shows_the_names(heavy, awkward):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        unavailable("pdflatex and pdftotext are not both on the PATH.")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{out/tables}"
        r"\noindent\includegraphics[width=\linewidth]{out/scores}\end{document}"
    )
    command = "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Overfull" not in result.stdout
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    assert all(part in text for part in ("b 100% R&D", r"[x] #1 $5 {\bad}", "α=0.5"))
    assert "60.0 ± 34.6" in text
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\input{out/tables}\end{document}"
    )
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_markdown_csv_and_figures_agree_with_the_json(awkward):
    text = Path("out/tables.md").read_text(encoding="utf-8")
    page = MarkdownIt().enable("table").render(text)
    for name in AWKWARD:
        assert f'<td style="text-align:left">{html.escape(name)}</td>' in page
    assert "60.0 ± 34.6" in page

    with Path("out/scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {(r["run"], r["subject"], r["metric"]): r for r in csv.DictReader(file)}
    entry = awkward["runs"][AWKWARD[2]]["differences"]["content_f1"]
    row = rows[AWKWARD[2], "", "content_f1"]
    found = [float(row[name]) for name in ("difference", "difference_low", "p_corrected")]
    assert found == pytest.approx([entry["gain"], entry["interval"][0], entry["p"]], abs=1e-3)
    assert rows[AWKWARD[0], "sub_2", "content_f1"]["score"] == "40.0"
    assert b"/Type3" not in Path("out/differences.pdf").read_bytes()


def test_without_matplotlib_the_tables_are_still_written(cli, records, save, monkeypatch):
    monkeypatch.delitem(sys.modules, "synapse.evaluation.report.figures", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    err = cli("compare", save(records, "a.jsonl"), save(records, "b.jsonl"), "-o", "out").err
    assert 'pip install ".[plot]"' in err
    assert Path("out/tables.tex").exists()
