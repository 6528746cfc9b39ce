import json
import re
from xml.etree import ElementTree

from llm_stub import caption_for

WORDS = ["Clock", "moss", "forests", "xyzzy", "green", "pizza"]


def test_every_stage_of_typed_words(graph_engine, sample, cli):
    arguments = "explain", *WORDS, "-m", 1, "--label", "mushroom"
    found = json.loads(cli(*arguments, "--json").out)
    assert [(w["word"], w["concept"], w["status"]) for w in found["words"]] == [
        ("Clock", "clock", "protected"),
        ("moss", "moss", "kept"),
        ("forests", "forest", "kept"),
        ("xyzzy", None, "dropped"),
        ("green", "green", "kept"),
        ("pizza", "pizza", "dropped"),
    ]
    shown, record = cli(*arguments).out, found["record"]
    assert re.search(r"xyzzy .* dropped +not in the graph", shown)
    assert "moss -AtLocation-> forests (1.5)\n  moss -HasProperty-> green (1)" in shown
    assert f"{record['exemplars'][0]['caption']} (past-" in shown
    assert record["prompt"] in shown.replace("\n  ", "\n")
    assert shown.endswith(f"Caption, by consensus:\n  {record['caption']}\n")


def test_a_trial_of_a_run_is_shown_as_it_was_decoded(run_file, cli):
    recorded = json.loads(run_file.read_text().splitlines()[1])
    by_id = cli("explain", "--run", run_file, "--trial", "trial-2").out
    assert by_id == cli("explain", "--run", run_file, "--trial", 2).out
    assert recorded["prompt"] in by_id.replace("\n  ", "\n")
    assert f"Caption in the run, by consensus:\n  {recorded['caption']}" in by_id
    assert "another prompt" not in by_id

    changed = cli("explain", "--run", run_file, "--trial", 2, "-m", 15).out
    assert "another prompt" in changed
    assert "dropped" not in changed
    assert "from 1 to 3" in cli("explain", "--run", run_file, "--trial", 9, status=1).err


def test_a_manifest_chooses_no_store_and_no_model(run_file, cli, stub, monkeypatch):
    manifest = run_file.with_name("run.jsonl.manifest.json")
    content = json.loads(manifest.read_text())
    content["settings"] |= {"home": "elsewhere", "decoder": "openai:stub", "protected": 9}
    manifest.write_text(json.dumps(content))
    monkeypatch.setenv("SYNAPSE_DECODER", "openai:stub")
    assert "Caption, by consensus" in cli("explain", "--run", run_file).out
    assert not stub.requests
    asked = cli("explain", "--run", run_file, "--decoder", "openai:stub").out
    assert caption_for(stub.requests[0].prompt) in asked


def test_control_characters_do_not_reach_the_terminal(sample, cli):
    for output in ([], ["--cypher"]):
        assert "\x1b" not in cli("explain", "moss\x1b[2J", "forest", *output).out


def test_pictures(sample, cli, tmp_path):
    cli("explain", *WORDS, "$x^$", "--picture", tmp_path / "trial.svg")
    texts = {node.text for node in ElementTree.parse(tmp_path / "trial.svg").iter()}
    assert texts >= {*WORDS, "$x^$", "AtLocation", "HasProperty", "protected"}
    cli("explain", "--label", "dog", "--picture", tmp_path / "empty.PNG")
    assert (tmp_path / "empty.PNG").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in cli("explain", "moss", "--picture", "run.jsonl", status=1).err


def test_bad_arguments(cli):
    assert "Give either" in cli("explain", status=1).err
    assert "--run run.jsonl" in cli("explain", "run.jsonl", status=1).err
    assert "synapse ingest" in cli("explain", "moss", status=1).err
