import gzip
import json
import re
import threading
from itertools import combinations
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from llm_stub import caption_for
from support import wait_until
from synapse import evaluate, read_run

KEY = "0123456789abcdef"
RELATED = "dog cat animal pet puppy kitten fur tail bark bone house mouse wolf paw food".split()  # noqa: SIM905


@pytest.fixture
def page(tab):
    """Fails its test on an error in a script, or on anything that the page's policy blocks."""
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    signs = re.compile("Content Security|(Type|Reference|Range|Syntax)Error")
    tab.on("console", lambda line: signs.search(line.text) and errors.append(line.text))
    yield tab
    assert not errors


def visit(page, client, run=None):
    page.goto(str(client.base_url))
    expect(page.locator("#prompt")).to_contain_text("mushroom")
    if run:
        open_run(page, run)


def open_run(page, run):
    page.set_input_files("#file", sorted(Path(run).parent.glob(f"{Path(run).name}*")))
    expect(page.locator("#run-name")).to_have_text(Path(run).name)


def find(page, trial):
    page.get_by_role("searchbox").fill(trial)
    page.keyboard.press("Enter")
    expect(page.locator("#trial-name")).to_have_text(f"Trial {trial}")


def listed(page):
    return page.locator("#trials b").all_text_contents()


def boxes(page, selector):
    return page.eval_on_selector_all(
        selector, "nodes => nodes.map((node) => node.getBoundingClientRect().toJSON())"
    )


def overlap(a, b):
    sides = ("x", "width"), ("y", "height")
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in sides)


def test_why_two_words_are_related(sample, serve, page):
    visit(page, serve())
    page.locator("#pair [name=from]").fill("moss")
    page.locator("#pair [name=to]").fill("<b>fungus</b>")
    page.keyboard.press("Enter")
    expect(page.locator("#no-paths")).to_have_text("<b>fungus</b> is not in the graph.")
    page.locator("#pair [name=to]").fill("fungus")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("#paths .word text")).to_have_text(["moss", "forest", "mushroom", "fungus"])
    expect(page.locator("#paths p")).to_contain_text("mushroom is a kind of fungus")
    page.fill("#min_weight", "2")
    expect(page.locator("#no-paths")).to_contain_text("No path")
    expect(page.locator("#paths .card")).to_have_count(0)


def test_the_claim_comes_first(claimed_run, serve, page):
    record = next(
        r for r in read_run(claimed_run) if "perhaps" in (r["claim"] or {}).get("text", "")
    )
    Path("pictures").mkdir()
    Image.new("RGB", (30, 20)).save(f"pictures/{record['stimulus']}.png")
    visit(page, serve(pictures="pictures"), claimed_run)
    find(page, record["id"])
    expect(page.locator("#stimulus img")).to_have_js_property("naturalWidth", 30)
    expect(page.locator("#prompt")).to_contain_text(record["claim"]["text"])
    said = [record["claim"]["text"], record["caption"], record["reference"]]
    expect(page.locator("#sayings p")).to_have_text(said)
    expect(page.locator("#claim")).to_contain_text(f"{record['claim']['probability']:.2f}, from")
    for width in (1400, 1024, 360):
        page.set_viewport_size({"width": width, "height": 800})
        places = boxes(page, "#stimulus, #claim, #captions, #reference, #why")
        assert places == sorted(places, key=lambda box: (round(box["y"]), box["x"]))
        assert places[1]["y"] + places[1]["height"] < 800

    page.fill("#label", "zebra")
    expect(page.locator("#captions")).to_contain_text("It lacks a claim")


def test_filters_agree_with_evaluate(claimed_run, serve, page):
    records = read_run(claimed_run)
    claimed = [record for record in records if record["claim"]]
    true = evaluate(claimed_run, metrics="claims").summary["metrics"]["claim_true"]
    right = round(true * len(claimed) / 100)
    visit(page, serve(), claimed_run)
    expect(page.locator("#count")).to_contain_text(f"{right} right, {len(claimed) - right} wrong")
    page.select_option("[name=verdict]", "wrong")
    assert len(listed(page)) == len(claimed) - right

    page.get_by_text("Clear filters").click()
    page.select_option("[name=subject]", "sub1")
    page.select_option("[name=certainty]", "80-100")
    page.select_option("[name=sort]", "surest")
    sure = [r for r in claimed if r["subject"] == "sub1" and r["claim"]["probability"] >= 0.8]
    sure.sort(key=lambda record: -record["claim"]["probability"])
    assert listed(page) == [record["id"] for record in sure]
    page.select_option("[name=class]", truth := sure[0]["true_label"])
    assert listed(page) == [record["id"] for record in sure if record["true_label"] == truth]


def test_a_search_finds_the_beginnings_of_words(sample, serve, page):
    captions = {"t1": "A plant.", "t2": "Two ants (c++).", "t3": "Red-ant hill"}
    lines = (json.dumps({"id": name, "caption": text}) for name, text in captions.items())
    Path("ants.jsonl").write_text("\n".join(lines))
    visit(page, serve(), "ants.jsonl")
    for query, found in {"ant": ["t2", "t3"], '"lant"': ["t1"], "(c++": ["t2"]}.items():
        page.get_by_role("searchbox").fill(query)
        expect(page.locator("#trials b")).to_have_text(found)


def test_twenty_thousand_trials(run_file, serve, page):
    record = read_run(run_file)[0]
    rows = (json.dumps(record | {"id": f"t-{n}", "caption": f"Word{n}."}) for n in range(20_000))
    Path("many.jsonl.gz").write_bytes(gzip.compress("\n".join(rows).encode(), 1))
    visit(page, serve(), "many.jsonl.gz")
    expect(page.locator("#count")).to_contain_text("20,000 trials")
    assert len(listed(page)) == 100
    page.get_by_text("Later").click()
    assert listed(page)[0] == "t-100"
    page.get_by_role("searchbox").fill("WORD19999")
    assert listed(page) == ["t-19999"]
    page.select_option("[name=sort]", "id")
    find(page, "t-137")


def test_an_address_survives_reload_back_and_the_docs(run_file, serve, page):
    records, client = read_run(run_file), serve()
    visit(page, client, run_file)
    page.get_by_label("Next trial").click()
    expect(page.locator("#prompt")).to_have_text(records[1]["prompt"])
    page.get_by_label("Next trial").click()
    page.fill("#protected", "7")
    page.reload()
    expect(page.locator("#trial-name")).to_have_text("Trial trial-3")
    expect(page.locator("#protected")).to_have_value("7")
    page.get_by_text("API docs").click()
    expect(page.locator("#swagger-ui")).to_contain_text("/v1/what-if")  # which need no internet
    page.go_back()
    expect(page.locator("#trial-name")).to_have_text("Trial trial-3")
    page.go_back()
    expect(page.locator("#trial-name")).to_have_text("Trial trial-2")
    expect(page.locator("#protected")).to_have_value("2")

    address = page.url
    page.goto(address.replace("trial-2", "trial-9"))
    expect(page.locator("#problem")).to_have_text("run.jsonl has no trial trial-9.")
    page.get_by_text("Close").click()
    expect(page.locator("#browser")).to_be_hidden()
    page.goto(address)
    expect(page.locator("#problem")).to_contain_text("which this browser does not have")
    open_run(page, run_file)
    expect(page.locator("#trial-name")).to_have_text("Trial trial-2")


def test_a_what_if_is_exact_or_marked(run_file, sample, serve, page, cli):
    cli("decode", sample.TRIALS, "-m", 9, "-o", "real.jsonl")
    real, what_if = read_run("real.jsonl")[0], page.locator(".card").nth(1)
    visit(page, serve(), run_file)
    page.fill("#protected", "9")
    expect(what_if).to_contain_text(re.compile("Not exact.*lacks the trial's latent"))
    expect(page.locator("#why h2")).to_contain_text("not exact")

    visit(page, serve(trials=sample.TRIALS), run_file)
    page.fill("#protected", "9")
    expect(what_if).to_have_text(f"{real['caption']}Exact By consensus, with protected = 9")
    assert page.text_content("#prompt") == real["prompt"]
    with page.expect_request("**/what-if*") as edited:
        page.fill("#keywords", "moss, forest")
    assert edited.value.post_data_json["trial"]["id"] == "trial-1"


def test_every_setting_is_shown_and_ends_with_its_run(run_file, sample, serve, page, cli):
    flags = "--max-facts", 1, "--without", "exemplars"
    cli("decode", sample.TRIALS, *flags, "-o", "other.jsonl")
    client = serve()
    visit(page, client, "other.jsonl")
    for name in client.get("/v1/settings").json()["defaults"].keys() - {"decoder"}:
        expect(page.locator(f"#{name}")).to_be_visible()
    expect(page.locator("#max_facts")).to_have_value("1")
    expect(page.get_by_role("checkbox", name="Exemplars")).not_to_be_checked()
    page.fill("#max_facts", "3")
    expect(page.locator("#facts li")).to_have_count(3)
    page.get_by_label("Reset max_facts").click()
    expect(page.locator("#facts li")).to_have_count(1)
    page.fill("#min_weight", "3")
    page.get_by_text("Reset all").click()
    expect(page.locator("#min_weight")).to_have_value("1")

    page.fill("#min_weight", "3")
    page.set_input_files("#file", run_file)
    expect(page.locator("#run-notes")).to_contain_text("Open its .manifest.json")
    for name, value in {"max_facts": "5", "min_weight": "1", "protected": "5"}.items():
        expect(page.locator(f"#{name}")).to_have_value(value)
    page.set_input_files("#file", f"{run_file}.manifest.json")
    expect(page.locator("#protected")).to_have_value("2")


def test_typed_words_and_the_controls_change_every_stage(sample, serve, page):
    visit(page, serve())
    page.fill("#keywords", "• clock\n• moss\n• forest\n• pizza")
    page.fill("#label", "mushroom")
    page.fill("#protected", "1")
    expect(page.locator("#words .protected")).to_have_text(["clock"])
    expect(page.locator("#notes")).to_contain_text("Bullets")
    assert "clock, moss, forest\n" in page.text_content("#prompt")
    expect(page.locator("#facts span")).to_have_text(["moss is found at forest"])
    expect(page.locator("#exemplars li")).to_have_count(2)
    expect(page.locator("#graph text")).to_have_text(["AtLocation", "moss", "forest"])
    expect(page.locator("#alone span")).to_have_text(["clock", "pizza"])

    page.get_by_role("checkbox", name="Exemplars").uncheck()
    expect(page.locator("#exemplars li")).to_have_count(0)
    page.fill("#min_weight", "2")
    expect(page.locator("#words .dropped")).to_have_text(["moss", "forest", "pizza"])
    expect(page.locator("#graph")).to_be_hidden()
    page.fill("#protected", "-1")
    expect(page.get_by_role("alert")).to_contain_text("protected")


@pytest.mark.parametrize("width", [1024, 360])
def test_fifteen_related_words_stay_readable(sample, serve, page, cli, width):
    rows = [f"RelatedTo,{a},{b}" for a, b in combinations(RELATED, 2)]
    Path("close.csv").write_text("\n".join(["relation,start,end", *rows]))
    cli("ingest", "close.csv")
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, serve())
    page.fill("#keywords", " ".join(RELATED))
    expect(page.locator("#graph .word text")).to_have_count(15)
    assert page.locator("#edges li").count() >= len(rows)
    page.get_by_role("button", name="wolf").press("Enter")
    expect(page.locator("#edges-title")).to_have_text("Edges of wolf (14)")
    expect(page.get_by_role("button", name="wolf")).to_be_focused()

    def check():
        drawn = boxes(page, "#graph .relation, #graph .word")
        assert [pair for pair in combinations(drawn, 2) if overlap(*pair)] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return len(drawn), drawn[-1]["height"]

    labels, size = check()
    assert labels > 15
    assert sorted(page.locator("#graph .word text").all_text_contents()) == sorted(RELATED)
    assert max(box["height"] for box in boxes(page, "#words span")) < 36  # no word is broken
    page.get_by_label("Zoom in").click()
    page.get_by_label("Zoom in").click()
    assert check()[1] > 1.3 * size
    assert overlap(*boxes(page, "#graph, #graph [aria-pressed=true]"))
    page.get_by_role("button", name="Fit").click()
    assert check() == (labels, size)


def test_by_keyboard_and_on_a_phone(run_file, serve, page):
    visit(page, serve(), run_file)
    for keys, trial in [(["j"], 2), (["k"], 1), (["/", *"trial-3", "Enter"], 3)]:
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#trial-name")).to_have_text(f"Trial trial-{trial}")
    page.get_by_text("Clear filters").press("Enter")
    page.locator("[name=sort]").press("Tab")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#trials a").nth(1)).to_be_focused()

    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_text("All trials").click()
    expect(page.locator("#trial")).to_be_hidden()
    page.locator("#trials a").first.click()
    expect(page.locator("#trial-name")).to_be_focused()
    expect(page.locator("#trials")).to_be_hidden()
    page.go_back()
    expect(page.locator("#trials")).to_be_visible()


def test_models_wait_side_by_side_and_can_be_cancelled(run_file, serve, page, stub):
    release = threading.Event()
    stub.reply = lambda prompt: release.wait() and caption_for(prompt)
    stub.fault = lambda request: "drip" if request.body["model"] == "hung" else None
    visit(page, serve(allowed_decoders="openai:a,openai:b,openai:hung"), run_file)
    assert not stub.requests
    try:
        for name in ("a", "b", "hung"):
            page.get_by_text(f"Ask openai:{name}").click()
        expect(page.get_by_role("timer").last).to_contain_text(re.compile(r"[1-9]\d* s so far"))
        wait_until(lambda: len(stub.requests) == 3)
        page.get_by_text("Cancel").last.click()
        wait_until(lambda: any(request.hung_up for request in stub.requests))
        page.fill("#protected", "9")  # neither this nor another trial loses the answers
        page.get_by_label("Next trial").click()
        expect(page.locator("#answers .card")).to_have_count(0)
    finally:
        release.set()
    page.go_back()
    expect(page.locator("#answers p")).to_have_text(
        [caption_for(read_run(run_file)[0]["prompt"])] * 2
    )
    expect(page.locator("#answers .since").first).to_be_visible()
    page.get_by_text("Reset all").click()
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator("#answers .since").first).to_be_hidden()
    first, second = boxes(page, "#answers .card")
    assert (first["y"], len(stub.requests)) == (second["y"], 3)


def test_a_run_can_be_opened_before_the_key(run_file, serve, page):
    page.goto(str(serve(api_key=KEY).base_url))
    open_run(page, run_file)
    expect(page.locator("#captions")).to_contain_text(read_run(run_file)[0]["caption"])
    for key, place, sign in [
        ("0123456789–abcdef", "#problem", "only ASCII"),
        ("wrong", "#problem", "That key is wrong"),
        (KEY, "#prompt", "mushroom"),
    ]:
        page.fill("#key", key)
        page.get_by_text("Use key").click()
        expect(page.locator(place)).to_contain_text(sign)
    expect(page.locator("#problem, #login").locator("visible=true")).to_have_count(0)


def test_failures_are_told_in_words(run_file, serve, page):
    content = run_file.read_bytes()
    visit(page, serve(), run_file)
    for name, data, cause in [
        ("cut.jsonl.gz", gzip.compress(content)[:-40], "cut short or damaged"),
        ("cut.jsonl", content[:-40], "line 3, is not JSON"),
        ("run.csv", b"id,caption\n", "line 1, is not JSON"),
        ("null.jsonl", b"null\n", "line 1, is not JSON"),
        ("empty.jsonl", b"", "holds no records"),
        ("cal.json", b'{"certainty": 0.8}', "holds no records"),
        ("a.jsonl.journal", content, "unfinished"),
        ("a.manifest.json", b'{"settings', "damaged"),
        ("b.manifest.json", b'{"settings": {}, "trials": 7}', "7 trials, but run.jsonl has 3"),
        ("run.2.jsonl.manifest.json", b'{"settings": {}, "trials": 3}', "another run"),
    ]:
        Path(name).write_bytes(data)
        page.set_input_files("#file", name)
        expect(page.locator("#problem")).to_contain_text(re.compile(f"{name}.*{cause}"))
        assert len(listed(page)) == 3
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_label("Next trial").click()
    expect(page.locator("#trial-problem")).to_contain_text("The service does not answer")


def test_odd_records_stay_text(sample, serve, page):
    markup = "<img src=x onerror=alert(1)>"
    exemplar = {"id": markup, "stimulus": None, "caption": markup, "score": 1}
    record = dict.fromkeys(["id", "label", "caption", "reference", "decoder", "prompt"], markup)
    record |= {"keywords": [markup, "#0", "__proto__"], "exemplars": [exemplar]}
    odd = {"id": markup, "caption": 7, "claim": "bird", "keywords": {}, "true_label": "constructor"}
    Path("odd.jsonl").write_text(f"\ufeff{json.dumps(record)}\r\n{json.dumps(odd)}\r\n", "utf-8")
    visit(page, serve(), "odd.jsonl")
    for place in ("#trials", "#trial-name", "#words", "#captions", "#exemplars", "#prompt"):
        expect(page.locator(place)).to_contain_text(markup)
    assert page.locator("img").count() == 0
    page.get_by_label("Next trial").click()
    expect(page.locator("#trial-name")).to_have_text("Trial #2")
    expect(page.locator("#trial-problem")).to_contain_text("keywords must be")
