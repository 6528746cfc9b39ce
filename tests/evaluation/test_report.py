import csv
import json
import shutil
from pathlib import Path

import pytest

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> [bold]{{ 7*7 }}'


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_stands_alone_and_keeps_text_as_text(cli, records, save, tmp_path, tab):
    for record in records:
        if record["true_label"] == "dog":
            record.update(caption=MARKUP, true_label=MARKUP, id=MARKUP + record["id"])
    records[-1]["error"] = MARKUP
    cli("evaluate", save(records), "-o", "out")
    alone = shutil.move("out/report.html", tmp_path)

    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(Path(alone).as_uri())
    assert requests == [Path(alone).as_uri()]
    assert tab.title().startswith("run.jsonl")
    assert tab.locator("script, img").count() == 0
    for title in ("Failed trials", "By class", "Worst trials"):
        assert MARKUP in tab.locator("section", has_text=title).inner_text()
    assert "A small" in tab.locator("section", has_text="Best trials").inner_text()
    assert tab.locator("figure rect").evaluate_all("all => all.some(r => r.getBBox().height)")

    plot = tab.locator("svg.forest.better").first
    dot, zero = (plot.locator(part).bounding_box() for part in ("circle", ".zero"))
    assert dot["x"] > zero["x"]
    tab.set_viewport_size({"width": 380, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("formula", ["=1+1", "+1 dog", "-2 cats", "@SUM(A1)", "\t=1+1"])
def test_a_caption_is_no_formula_in_a_spreadsheet(cli, records, save, formula):
    records[0].update(caption=formula, true_label=formula)
    cli("evaluate", save(records), "-o", "out")
    assert rows_of("out/trial_scores.csv")[0]["caption"] == "'" + formula.strip()
    assert "'" + formula.strip() in {row["group"] for row in rows_of("out/scores.csv")}


def test_the_files_agree_with_the_json(cli, records, save):
    records[0].update(caption=None, error="blocked")
    records[1].update(caption='A "café", 猫\ud83d')
    summary = json.loads(cli("evaluate", save(records), "-o", "out", "--json").out)
    assert json.loads(Path("out/scores.json").read_bytes()) == summary

    failed, *scored = rows_of("out/trial_scores.csv")
    assert (failed["error"], failed["rouge1"]) == ("blocked", "")
    assert scored[0]["caption"] == 'A "café", 猫?'
    mean = sum(float(row["rouge1"]) for row in scored) / len(scored)
    assert mean == pytest.approx(summary["metrics"]["rouge1"], abs=1e-3)

    row = rows_of("out/scores.csv")[0]
    entry = summary["controls"][row["control"]][row["metric"]]
    found = [float(row[name]) for name in ("gain", "gain_low", "gain_high")]
    assert found == pytest.approx([entry["gain"], *entry["interval"]], abs=1e-3)


def test_the_terminal_shows_text_as_text(cli, records, save):
    records[0]["error"] = "[bold]x[/red] \x1b[2J"
    out = cli("evaluate", save(records)).out
    assert "[bold]x[/red]" in out
    assert "\x1b" not in out


def test_a_report_never_replaces_its_input(cli):
    run = Path("scores.csv")
    run.write_text("caption,reference\nA dog.,A cat.\n")
    assert "Name another folder" in cli("evaluate", run, "-o", ".", status=1).err
    assert "A dog." in run.read_text()


def test_an_empty_caption_is_shown_as_empty(cli, records, save):
    run = [record | {"caption": "", "keywords": ["zebra"], "kept": ["zebra"]} for record in records]
    cli("evaluate", save(run), "-o", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "(empty)" in page
    assert "zebra" not in page
