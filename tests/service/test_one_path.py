"""The command, the chain, HTTP and `explain` decode alike, whatever the model's server does."""

import asyncio
import json
from pathlib import Path

import pytest

import synapse
from llm_stub import FATAL_FAULTS, KEY, REPLY_FAULTS, caption_for
from support import pass_time
from synapse.cli import main

WORDS, LABEL = ["mushroom", "forest", "piano", "moss"], "mushroom"
TRIAL = {"keywords": WORDS, "label": LABEL}


@pytest.fixture
def outcomes(sample, stub, serve, capfd):
    """Decodes the trial in every way. Each gives its caption, its error and what it sent."""

    def command(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit):
            main(list(arguments))
        out, err = capfd.readouterr()
        return out, {"error": err.rpartition("Error: ")[2].strip()}

    def decode():
        Path("trial.jsonl").write_text(json.dumps(TRIAL))
        _, failure = command("decode", "trial.jsonl", "-o", "run.jsonl")
        return synapse.read_run("run.jsonl")[0] if Path("run.jsonl").exists() else failure

    def explain():
        out, failure = command("explain", *WORDS, "--label", LABEL, "--json")
        return json.loads(out)["record"] if out else failure

    def chain(call):
        try:
            with synapse.caption_chain() as made:
                return {"caption": call(made)}
        except synapse.SynapseError as error:
            return {"error": str(error)}

    def http(client, route):
        answer = client.post(route, json=TRIAL).json()
        return {"error": answer["detail"]} if "detail" in answer else answer.get("record", answer)

    def run(**settings):
        client = serve(**settings)  # which puts them in the environment, for all
        ways = {
            "decode": decode,
            "explain": explain,
            "invoke": lambda: chain(lambda made: made.invoke(TRIAL)),
            "abatch": lambda: chain(lambda made: asyncio.run(made.abatch([TRIAL]))[0]),
            "/v1/decode": lambda: http(client, "/v1/decode"),
            "/v1/explain": lambda: http(client, "/v1/explain"),
        }
        found = {}
        for name, way in ways.items():
            stub.requests.clear()
            stub.attempts.clear()
            record = way()
            sent = [request.body for request in stub.requests]
            found[name] = record.get("caption"), record.get("error"), sent
        assert found == dict.fromkeys(ways, found["decode"])
        assert KEY not in repr(found)
        return found["decode"]

    return run


ONCE, ALWAYS = 1, 99
CASES = [
    # model, fault, for how many attempts, requests, whether a caption results
    ("openai", None, ALWAYS, 1, True),
    *(("openai", fault, ONCE, 2, True) for fault in ("429", "garbage", "wrong_json", "drop")),
    *(("openai", fault, ALWAYS, 1, False) for fault in ("400", *REPLY_FAULTS, *FATAL_FAULTS)),
    ("openai", "500", ALWAYS, 2, False),
    ("google_genai", "500", ONCE, 2, True),
    *(("google_genai", fault, ALWAYS, 1, False) for fault in ("odd_ending", "bad_key", "quota")),
]


@pytest.mark.slow
@pytest.mark.parametrize(("provider", "fault", "times", "requests", "succeeds"), CASES)
def test_under_faults(outcomes, stub, provider, fault, times, requests, succeeds):
    stub.fault = lambda request: fault if request.attempt <= times else None
    caption, error, sent = outcomes(decoder=f"{provider}:stub", llm_retries=1)
    assert (len(sent), error is None) == (requests, succeeds)
    assert caption == (caption_for(stub.requests[0].prompt) if succeeds else None)


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_at_the_deadline(outcomes, stub, fault):
    stub.fault = lambda request: fault
    stub.on_stall = lambda: pass_time(1000)
    _, error, sent = outcomes(decoder="openai:stub", llm_retries=0, llm_timeout=3600)
    assert (error, len(sent)) == ("No reply in time (SYNAPSE_LLM_TIMEOUT)", 1)


def test_with_samples(outcomes, stub):
    offered = iter(["A rocket in orbit.", "A mushroom in a forest.", "A violin."] * 6)
    stub.reply = lambda prompt: next(offered)
    caption, _, sent = outcomes(decoder="openai:stub", llm_samples=3)
    assert caption == "A mushroom in a forest."
    assert [body["temperature"] for body in sent] == [0.8] * 3


def test_with_a_prompt(outcomes, stub):
    whole = '{"caption":"A dog",\n\n"sure": false}'
    stub.reply = lambda prompt: whole
    caption, _, [body] = outcomes(decoder="openai:stub", prompt='{{"of": {{"a": "{label}"}}}}')
    assert caption == whole
    assert body["messages"] == [{"role": "user", "content": '{"of": {"a": "mushroom"}}'}]


def test_with_consensus(outcomes):
    caption, error, sent = outcomes()
    assert "mushroom" in caption and not error and not sent
