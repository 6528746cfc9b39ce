import json

import pytest
from playwright.sync_api import expect

from llm_stub import caption_for

# Cytoscape draws on a canvas, so the drawing is read from its model.
NODES = """() => Object.fromEntries(document.getElementById("graph")._cyreg.cy.nodes().map(
  (n) => [n.data("word"), [n.classes()[0], n.style("shape"), n.style("border-style")]]
))"""
EDGES = """() => document.getElementById("graph")._cyreg.cy.edges().map((e) => e.style("label"))"""


@pytest.fixture
def page(tab):
    """Fails its test on an error in a script, or on anything that the page's policy blocks."""
    errors = []
    tab.on("pageerror", errors.append)
    tab.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield tab
    assert not errors


def visit(page, client):
    page.goto(str(client.base_url))
    expect(page.locator("#prompt")).to_contain_text("mushroom")


def test_the_controls_change_every_stage(sample, serve, page):
    visit(page, serve())
    page.fill("#keywords", "clock\nmoss\nforest\npizza")
    page.fill("#label", "mushroom")
    page.fill("#protected", "1")
    expect(page.locator("#words .protected")).to_have_text(["clock"])
    assert "clock, moss, forest\n" in page.text_content("#prompt")
    expect(page.locator("#facts span")).to_have_text(["moss is found at forest"])
    expect(page.locator("#exemplars li")).to_have_count(2)
    expect(page.locator("#captions")).to_contain_text("By consensus")
    nodes = page.evaluate(NODES)
    assert [look[0] for look in nodes.values()] == ["protected", "kept", "kept", "dropped"]
    assert len({tuple(look[1:]) for look in nodes.values()}) == 3  # told apart without colour
    assert page.evaluate(EDGES) == ["AtLocation"]

    page.get_by_label("Exemplars").uncheck()
    expect(page.locator("#exemplars li")).to_have_count(0)
    page.fill("#min_weight", "2")
    expect(page.locator("#words .dropped")).to_have_text(["moss", "forest", "pizza"])
    assert page.evaluate(EDGES) == []

    page.fill("#protected", "-1")
    expect(page.get_by_role("alert")).to_contain_text("protected")


def test_stepping_through_a_run(run_file, serve, page, tmp_path):
    records = [json.loads(line) for line in run_file.read_text().splitlines()]
    visit(page, serve())
    page.set_input_files("#file", [run_file, f"{run_file}.manifest.json"])
    expect(page.locator("#protected")).to_have_value("2")
    page.get_by_label("Next trial").click()
    expect(page.locator("#trial")).to_have_text("Trial trial-2")
    assert page.text_content("#prompt") == records[1]["prompt"]
    expect(page.locator("#captions span").first).to_have_text(records[1]["caption"])
    expect(page.locator("#captions small").first).to_have_text("In the run, by consensus")

    page.get_by_label("Facts").uncheck()
    expect(page.locator("#captions")).to_contain_text("from another prompt")
    expect(page.locator("#exemplars span")).to_have_text(
        [exemplar["caption"] for exemplar in records[1]["exemplars"]]
    )

    (tmp_path / "run.csv").write_text("id,caption\n")
    page.set_input_files("#file", tmp_path / "run.csv")
    expect(page.get_by_role("alert")).to_contain_text("line 1, is not JSON")


def test_words_and_captions_stay_text(sample, serve, page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    exemplar = {"id": markup, "stimulus": None, "caption": markup, "score": 1}
    record = dict.fromkeys(["id", "label", "caption", "reference", "decoder", "prompt"], markup)
    record |= {"keywords": [markup, "#0", "__proto__"], "exemplars": [exemplar]}
    (tmp_path / "markup.jsonl").write_text(json.dumps(record))
    visit(page, serve())
    page.set_input_files("#file", tmp_path / "markup.jsonl")
    for place in ("#trial", "#words", "#captions", "#exemplars", "#prompt"):
        expect(page.locator(place)).to_contain_text(markup)
    assert page.locator("img").count() == 0


def test_a_key_and_an_llm(sample, serve, page, stub):
    page.goto(str(serve(api_key="0123456789abcdef", decoder="openai:stub").base_url))
    for key, sign in [("wrong", "That key is wrong"), ("0123456789abcdef", "By consensus")]:
        page.fill("#key", key)
        page.get_by_text("Use key").click()
        expect(page.locator("main")).to_contain_text(sign)
    assert not stub.requests
    page.get_by_text("Ask openai:stub").click()
    expect(page.locator("#captions")).to_contain_text(caption_for(page.text_content("#prompt")))


def test_the_api_docs_work_offline(serve, page):
    page.goto(str(serve().base_url.join("/docs")))
    expect(page.locator("#swagger-ui")).to_contain_text("/v1/denoise")
