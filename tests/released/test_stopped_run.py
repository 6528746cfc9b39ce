"""A run that version 0.1.0 stopped goes on. See make_stopped_run.py."""

import re
from pathlib import Path

from llm_stub import caption_for
from synapse.runs import read_run


def test_it_resumes_and_pays_only_for_the_rest(sample, stub, cli):
    journal = Path(__file__).with_name("stopped_run.journal").read_text()
    # The server's address is part of a run, and the stub's port changes.
    Path("run.jsonl.journal").write_text(re.sub(r"http://127.0.0.1:\d+", stub.url, journal))
    decode = "decode", sample.TRIALS, "-o", "run.jsonl", "--decoder", "openai:gpt-5-mini"
    assert "other prompts" in cli(*decode, "--prompt", "{keywords}", status=1).err
    assert "3 of 3 trials, 2 of them earlier" in cli(*decode).err
    records = read_run("run.jsonl")
    assert [request.prompt for request in stub.requests] == [records[2]["prompt"]]
    assert [r["caption"] for r in records] == [caption_for(r["prompt"]) for r in records]
