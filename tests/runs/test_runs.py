"""`synapse decode` from end to end: what it writes, what it refuses, and what it survives."""

import json
import random
import re
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from llm_stub import KEY, SERVED_MODEL, caption_for
from synapse.decoders import load_decoder
from synapse.errors import InputError
from synapse.pipeline import Pipeline
from synapse.runs import decode_to_file, read_manifest, read_run

RUN = Path("run.jsonl")
DECODE = ("decode", "trials.jsonl", "-o", "run.jsonl", "--decoder", "openai:stub")
PATIENT = """from synapse.cli import main
from synapse.decoders.llm import calls
calls.GRACE_SECONDS = 120  # a busy machine may need more than the usual moment
main()
"""


@pytest.fixture
def start():
    """Starts `synapse decode` as a process of its own."""
    started = []

    def popen(size_limit=resource.RLIM_INFINITY):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))

        command = [sys.executable, "-c", PATIENT, *DECODE]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=prepare)
        started.append(process)
        return process

    yield popen
    for process in started:
        with process:
            process.kill()


def wait_for_requests(stub, count, process):
    while len(stub.requests) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def assert_whole(count):
    records = read_run(RUN)
    assert [record["id"] for record in records] == [f"secret-id-{n}" for n in range(count)]
    for n, record in enumerate(records):
        assert f"word{n}x" in record["prompt"]
        assert (record["caption"], record["error"]) == (caption_for(record["prompt"]), None)


def test_a_run_and_its_manifest(cli, trials, stub):
    trials(20)
    err = cli(*DECODE).err
    assert_whole(20)
    manifest = read_manifest(RUN)
    used = sum(len(request.prompt.split()) for request in stub.requests)
    assert manifest["tokens"] == {"input": used, "output": 100}
    assert f"Captioned 20 of 20 trials: run.jsonl. Tokens used: {used:,} in, 100 out." in err
    assert (manifest["trials"], manifest["failed"]) == (20, 0)
    assert manifest["served_models"] == [SERVED_MODEL]
    assert manifest["settings"]["protected"] == 5
    assert manifest["graph"]["sources"] and manifest["versions"]["synapse-eeg"]
    assert {path.name for path in Path().glob("run*")} == {"run.jsonl", "run.jsonl.manifest.json"}


def test_only_the_prompt_leaves_the_machine(cli, trials, stub, hosted):
    cli("decode", trials(3), "-o", RUN, "--decoder", hosted)
    assert {r.prompt for r in stub.requests} == {record["prompt"] for record in read_run(RUN)}
    for request in stub.requests:
        body = dict(request.body)
        assert (body.pop("messages", None) or body.pop("contents")) in (
            [{"role": "user", "content": request.prompt}],
            [{"role": "user", "parts": [{"text": request.prompt}]}],
        )
        assert body.keys() <= {
            *("model", "stream", "temperature", "max_tokens", "generationConfig", "safetySettings")
        }
        assert "secret" not in json.dumps([request.path, request.headers, request.body])


def test_failures_are_plain_and_only_they_are_retried(cli, trials, stub, monkeypatch):
    trials(6)
    monkeypatch.setenv("SYNAPSE_LLM_RETRIES", "0")
    monkeypatch.setenv("SYNAPSE_NEO4J_PASSWORD", KEY)
    faults = {"word1x": "cut_off", "word2x": "cut_off", "word4x": "500"}
    stub.fault = lambda request: next((f for w, f in faults.items() if w in request.prompt), None)
    err = cli(*DECODE, status=1).err
    assert "3 of 6 trials failed, 2 with: The reply was cut off" in err
    failed = [(bool(r["error"]), r["caption"] is None) for r in read_run(RUN)]
    assert failed == [(n in (1, 2, 4),) * 2 for n in range(6)]
    assert KEY not in err + "".join(path.read_text() for path in Path().glob("run*"))

    faults.clear()
    assert "3 of them earlier" in cli(*DECODE, "--max-tokens", 9000, "--concurrency", 2).err
    assert_whole(6)
    cli(*DECODE)
    assert len(stub.requests) == 9


def test_exhausted_quota_stops_the_run_and_keeps_what_was_paid_for(cli, trials, stub):
    trials(40)
    stub.fault = lambda request: "quota" if len(stub.requests) > 15 else None
    [line] = cli(*DECODE, status=1).err.splitlines()[-1:]
    assert "quota is used up" in line and "15 replies are saved" in line and "Tokens used" in line
    for path in (RUN, "run.jsonl.journal"):
        with pytest.raises(InputError, match="unfinished"):
            read_run(path)
    assert "unfinished run made with protected 5, not 0" in cli(*DECODE, "-m", 0, status=1).err
    stub.fault = lambda request: None
    cli(*DECODE)
    assert_whole(40)
    assert sum(request.fault is None for request in stub.requests) == 40


def test_retrying_hopeless_trials_leaves_the_run_whole(cli, trials, stub):
    trials(100)
    stub.fault = lambda request: "400" if re.search(r"word\d*[02468]x", request.prompt) else None
    assert "50 of 100 trials failed" in cli(*DECODE, "--concurrency", 1, status=1).err
    stub.fault = lambda request: None if "word0x" in request.prompt else "400"
    assert "in a row failed" in cli(*DECODE, status=1).err
    assert sum(bool(record["caption"]) for record in read_run(RUN)) == 51


def test_a_mistyped_model_leaves_nothing_in_the_way(cli, trials, stub):
    trials(2)
    stub.fault = lambda request: "unknown_model" if request.body["model"] == "stbu" else None
    cli(*DECODE[:-1], "openai:stbu", status=1)
    assert not list(Path().glob("run*"))
    cli(*DECODE)
    assert_whole(2)


def test_another_run_is_never_mixed_into_or_overwritten_unasked(cli, trials, stub):
    trials(4)
    cli(*DECODE)
    before = RUN.read_bytes()

    def refused(cause, *flags):
        assert cause in cli(*DECODE, *flags, status=1).err
        assert RUN.read_bytes() == before and len(read_run(RUN)) == len(stub.requests) == 4

    refused("temperature 0.2, not 0.7", "--temperature", 0.7)
    refused("model 'openai:stub', not 'openai:other'", "--decoder", "openai:other")
    refused("max_facts 5, not 1", "--max-facts", 1)
    Path("edges.csv").write_text("relation,start,end,weight\nUsedFor,dog,cat,3\n")
    cli("ingest", "edges.csv")
    refused("other prompts")
    trials(5)
    refused("other trials")
    cli(*DECODE, "--overwrite")
    assert_whole(5)


def test_outputs_that_are_refused(cli, trials, stub):
    given = trials(2)
    Path("notes.jsonl").write_text("mine\n")
    for output, flags, cause in [
        ("notes.jsonl", [], "has no manifest"),
        (given, ["--overwrite"], "is the input"),
        (".", ["--overwrite"], "not a plain file"),
        ("run.csv", [], "name it run.jsonl"),
    ]:
        assert cause in cli("decode", given, "-o", output, *DECODE[-2:], *flags, status=1).err
    assert Path("notes.jsonl").read_text() == "mine\n" and not stub.requests


def test_a_shortened_run_does_not_pass_for_whole_and_is_completed(cli, trials, stub):
    trials(5)
    cli(*DECODE)
    lines = RUN.read_bytes().splitlines(keepends=True)
    RUN.write_bytes(b"".join(reversed(lines)))
    assert "has been edited" in cli(*DECODE, status=1).err
    RUN.write_bytes(b"".join(lines[:3]))
    with pytest.raises(InputError, match="3 records, but its manifest counts 5"):
        read_run(RUN)
    cli(*DECODE)
    assert_whole(5)
    assert len(stub.requests) == 7


def test_consensus_is_the_default_and_needs_an_index(cli, trials, stub):
    given = trials(12)
    assert "synapse index" in cli("decode", given, "-o", RUN, status=1).err
    cli("index", given)
    cli("decode", given, "-o", RUN)
    assert {(r["decoder"], bool(r["caption"])) for r in read_run(RUN)} == {("consensus", True)}
    assert read_manifest(RUN)["index"]["count"] == 12 and not stub.requests


@pytest.mark.parametrize("indexed", [True, False])
def test_consensus_chooses_among_samples(cli, trials, stub, indexed):
    given = trials(1)
    if indexed:
        rows = [{"id": w, "true_label": w, "reference": f"A {w} here."} for w in ("dog", "rocket")]
        Path("pool.jsonl").write_text("\n".join(map(json.dumps, rows)))
        cli("index", "pool.jsonl")
    offered = ["A rocket in orbit.", "", "A dog with a cat.", "A violin on stage."]
    replies = iter(offered)
    stub.reply = lambda prompt: next(replies)
    cli("decode", given, *DECODE[2:], "--samples", 4)
    [record] = read_run(RUN)
    assert record["caption"] == "A dog with a cat."
    assert sorted(record["samples"]) == sorted(filter(None, offered))
    assert record["tokens"]["output"] == 13
    assert {request.body["temperature"] for request in stub.requests} == {0.8}


def test_kills_at_random_points_against_a_faulty_server(cli, trials, stub, start):
    trials(150)
    chance = random.Random(7)
    faults = ["429", "500", "garbage", "drop", *[None] * 45]
    stub.fault = lambda request: chance.choice(faults) if request.attempt == 1 else None
    stub.delay = 0.01
    for more in random.Random(7).sample(range(1, 45), 3):
        journal = Path("run.jsonl.journal")
        saved = set(journal.read_text().split()) if journal.exists() else set()
        earlier = len(stub.requests)
        wait_for_requests(stub, earlier + more, process := start())
        process.kill()
        process.wait()
        assert not RUN.exists()
        asked = [caption_for(request.prompt).split()[-1] for request in stub.requests[earlier:]]
        assert not any(item in word for item in asked for word in saved)
    cli(*DECODE)
    assert_whole(150)
    answered = Counter(request.prompt for request in stub.requests if request.fault is None)
    assert answered.total() <= 150 + 3 * 8  # only the calls in flight at a kill are made again


def test_ctrl_c_saves_the_calls_in_flight_and_a_second_command_is_kept_out(
    cli, trials, stub, start
):
    trials(400)
    stub.delay = 1
    wait_for_requests(stub, 10, process := start())
    assert "Another command is writing" in cli(*DECODE, status=1).err
    process.send_signal(signal.SIGINT)
    err = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in err
    assert f"{len(stub.requests)} replies are saved; the same command resumes" in err
    stub.delay = 0
    cli(*DECODE)
    assert_whole(400)
    assert len(stub.requests) == 400


def test_a_full_disk_loses_no_paid_call(cli, trials, stub, start):
    trials(150)
    cli("denoise", "--input", "trials.jsonl")  # any cache is written before the disk fills
    stub.delay = 0.01
    for size_limit, full_file in [(16_000, "run.jsonl.journal:"), (60_000, "run.jsonl:")]:
        err = (process := start(size_limit)).communicate()[1]
        assert process.returncode == 1 and "Traceback" not in err
        assert full_file in err and f"{len(stub.requests)} replies are saved" in err
        assert not RUN.exists()
    cli(*DECODE)
    assert_whole(150)
    assert len(stub.requests) == 150


def test_indexing_during_a_run_changes_none_of_its_captions(sample, cli):
    otters = [{"id": number, "label": "otter"} for number in range(2)]
    Path("new.jsonl").write_text('{"reference": "A wet otter.", "true_label": "otter"}')
    with Pipeline() as pipeline:
        decoder = load_decoder("consensus", pipeline.index)
        undisturbed = decode_to_file(pipeline, otters, "before.jsonl").records
        answer = decoder.answer
        decoder.answer = lambda requests: cli("index", "new.jsonl") and answer(requests)
        assert decode_to_file(pipeline, otters, RUN, decoder=decoder).records == undisturbed
        assert "wet" in decode_to_file(pipeline, otters, "after.jsonl").records[0]["caption"]


def test_a_prompt_is_part_of_the_run(cli, trials, stub):
    trials(2)
    template = "Légende :\n{keywords}\n"
    Path("prompt.txt").write_text(template, encoding="utf-8-sig", newline="\r\n")
    cli(*DECODE, "--prompt", "prompt.txt")
    assert set(stub.attempts) == {
        "Légende :\nword0x, dog, cat\n",
        "Légende :\nword1x, cat, grass\n",
    }
    manifest = read_manifest(RUN)
    assert manifest["identity"]["prompt"] == manifest["settings"]["prompt"] == template
    assert "2 of them earlier" in cli(*DECODE, "--prompt", template).err
    assert json.loads(cli("explain", "--run", RUN, "--json").out)["same_as_run"]
    for flags, cause in [
        ([], "was made with prompt"),
        (["--prompt", "promt.txt"], "no UTF-8 file"),
        (["--prompt", "{reference}"], "the variables are"),
        (["--prompt", template, "--decoder", "consensus"], "reads no prompt"),
    ]:
        [line] = cli(*DECODE, *flags, status=1).err.splitlines()
        assert cause in line
    assert len(stub.requests) == 2


@pytest.mark.filterwarnings("ignore:Model .* uses fixed sampling")
@pytest.mark.parametrize(
    ("decoder", "asked", "sent"),
    [
        ("openai:stub", "0.2", 0.2),
        ("openai:gpt-5-mini", "0.2", None),
        ("google_genai:gemini-3.5-flash-lite", "0.2", None),
        ("google_genai:gemini-2.5-flash-lite", "none", 0.7),
    ],
)
def test_the_manifest_has_the_temperature_that_was_sent(
    cli, trials, stub, monkeypatch, decoder, asked, sent
):
    monkeypatch.setenv("SYNAPSE_LLM_TEMPERATURE", asked)
    cli("decode", trials(1), "-o", RUN, "--decoder", decoder)
    body = stub.requests[0].body
    assert body.get("generationConfig", body).get("temperature") == sent
    assert read_manifest(RUN)["decoder"]["temperature"] == sent


def test_consensus_does_not_pay_for_importing_langchain(sample):
    command = "decode", sample.TRIALS, "-o", RUN
    process = [sys.executable, "-X", "importtime", "-m", "synapse", *command]
    imported = subprocess.run(process, capture_output=True, text=True, check=True).stderr
    assert "synapse.stages" in imported and "langchain" not in imported
