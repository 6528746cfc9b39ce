import csv
import json
import shutil
from pathlib import Path

import pytest

from synapse import evaluate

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


def test_the_conclusion_names_the_decoder_and_its_input(cli, sample):
    cli("decode", sample.TRIALS, "-o", "first/run.jsonl")
    cli("decode", sample.TRIALS, "-o", "second/run.jsonl", "-m", 0)
    out = cli("evaluate", "first/run.jsonl", "--against", "second/run.jsonl").out
    assert out.startswith(
        "The decoder consensus was run on 3 trials of trials.jsonl, as first/run.jsonl. There are "
        "too few trials or stimuli to tell whether it beats its controls: content word F1 is"
    )
    assert "Against second" in out
    assert out.index("Content word F1") < out.index("ROUGE-1")


def test_a_report_says_where_the_truth_may_be_misnamed(cli, records, save):
    as_label = [r | {"label": r["true_label"], "true_label": None} for r in records]
    assert "For 24 of the trials, decoding read a label" in cli("evaluate", save(as_label)).out
    without = [{"id": 1, "caption": "A dog.", "kept": ["dog"], "dropped": ["cat"]}]
    assert "No trial has a reference or a true_label" in cli("evaluate", save(without)).out


def test_the_conclusion_rests_on_meaning(records):
    def conclusion(change, **settings):
        return evaluate([record | change(record) for record in records], **settings).summary[
            "conclusion"
        ]

    assert "Its captions beat their controls on meaning" in conclusion(lambda r: {})
    assert "but meaning was not scored" in conclusion(lambda r: {}, metrics="rouge")
    template = conclusion(lambda r: {"caption": "A small thing in the.", "label": r["true_label"]})
    assert "Its captions do not" in template
    assert "its labels do, on accuracy" in template


@pytest.mark.parametrize("command", ["evaluate", "compare", "ablate"])
def test_each_report_opens_with_its_conclusion_shows_pictures_and_fits_a_phone(
    cli, sample, records, save, tab, command
):
    from PIL import Image

    Path("trials/photos").mkdir(parents=True)
    for record in records:
        Image.new("RGBA", (900, 600), "red").save(f"trials/photos/{record['true_label']}.png")
        record.update(stimulus=f"photos/{record['true_label']}.png", label=record["true_label"])
        record["keywords"] = [record["label"], "grass", "cheese", "park", "ball"]
    Path("trials/photos/dog.png").write_text("No picture.")
    trials = save(records, "trials/all.jsonl")
    arguments = {
        "evaluate": ["run.jsonl", "--against", trials],
        "compare": ["run.jsonl", f"a_rather_long_name_of_a_run_with_no_spaces={trials}"],
        "ablate": [trials, "--variants", "noise,no_facts"],
    }
    cli("decode", trials, "-o", "run.jsonl")
    summary = json.loads(cli(command, *arguments[command], "-o", "out", "--json").out)

    tab.goto(Path("out/report.html").absolute().as_uri())
    assert tab.locator("h1 + p").inner_text() == summary["conclusion"]
    widths = tab.locator("td img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert set(widths) == {224}
    for width in (1280, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
        assert not tab.locator("html, .scroll").evaluate_all(cut)


def test_pictures_are_found_in_a_folder_by_any_spelling(cli, records, save):
    from PIL import Image

    Path("photos/pets").mkdir(parents=True)
    Image.new("L", (10, 10)).save("photos/pets/Dog.PNG")
    command = "evaluate", save(records), "-o", "out", "--pictures"
    assert "no one picture named" in cli(*command, "photos").err
    assert "data:image/jpeg" in Path("out/report.html").read_text(encoding="utf-8")
    assert "not a folder" in cli(*command, "fotos", status=1).err
