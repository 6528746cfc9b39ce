"""The real OpenAI and Gemini clients against the loopback stub."""

import asyncio
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path

import pytest

from llm_stub import FATAL_FAULTS, KEY, PASSING_FAULTS, REPLY_FAULTS, SERVED_MODEL, caption_for
from support import pass_time, wait_until
from synapse.decoders import load_decoder
from synapse.decoders.base import ProviderError, Request
from synapse.decoders.chat import load_chat_model
from synapse.decoders.llm.calls import FAILURES_IN_A_ROW
from synapse.decoders.llm.replies import clean_caption
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import InputError, SynapseError
from synapse.records import Evidence

pytestmark = pytest.mark.usefixtures("stub")  # no test reaches a real provider


def decoder_for(name, **settings):
    return load_decoder(
        name, None, LLMSettings.load(**{f"llm_{k}": v for k, v in settings.items()})
    )


def decode(name, prompts, **settings):
    replies = dict(decoder_for(name, **settings).decode(Evidence(prompt=p) for p in prompts))
    return [replies[position] for position in range(len(prompts))]


def numbered(length):
    return [f"prompt {n}" for n in range(length)]


def test_a_reply_carries_the_served_model_and_tokens(hosted):
    assert decode(hosted, ["two words"]) == [
        {
            "caption": caption_for("two words"),
            "decoder": hosted,
            "error": None,
            "model": SERVED_MODEL,
            "tokens": {"input": 2, "output": 5},
        }
    ]


def test_the_chat_model_has_every_runnable_form(hosted):
    model = load_chat_model(hosted)
    assert [reply.text for reply in model.batch(["a", "b"])] == [caption_for("a"), caption_for("b")]
    assert "".join(chunk.text for chunk in model.stream("c")) == caption_for("c")
    assert asyncio.run(model.ainvoke("d")).text == caption_for("d")


@pytest.mark.slow
def test_passing_faults_are_retried_and_no_answer_changes_hands(hosted, stub):
    faults = [*PASSING_FAULTS, "fine"]
    if hosted.startswith("google"):
        faults.remove("wrong_json")  # Google's client reads it as an empty reply
    stub.fault = lambda r: r.prompt if r.attempt == 1 and r.prompt != "fine" else None
    replies = decode(hosted, faults, timeout=3)
    assert [reply["caption"] for reply in replies] == [caption_for(fault) for fault in faults]
    first, second, *_ = (request.time for request in stub.requests if request.prompt == "429")
    assert second - first >= 1  # Retry-After


def test_there_is_one_layer_of_retries(hosted, stub):
    stub.fault = lambda request: "500" if request.prompt == "doomed" else None
    before, doomed, after = decode(hosted, ["before", "doomed", "after"], retries=1)
    assert stub.attempts == {"before": 1, "doomed": 2, "after": 1}
    assert (before["caption"], after["caption"]) == (caption_for("before"), caption_for("after"))
    assert doomed["caption"] is None
    assert doomed["error"] == "HTTP 500: Internal error while serving ***"


def test_a_blocked_empty_or_cut_off_reply_is_a_failure_paid_for_once(hosted, stub):
    stub.fault = lambda request: request.prompt
    replies = decode(hosted, REPLY_FAULTS)
    assert [reply["caption"] for reply in replies] == [None] * 5
    causes = ["blocked", "blocked", "empty", "cut off", "blocked"]
    for reply, cause in zip(replies, causes, strict=True):
        assert cause in reply["error"]
    assert replies[-1]["tokens"]["output"] > 0
    assert len(stub.requests) == 5


@pytest.mark.parametrize(
    ("fault", "cause"),
    list(zip(FATAL_FAULTS, ["API_KEY", "not found", "quota", "quota"], strict=True)),
)
def test_a_fatal_error_stops_at_once(hosted, stub, fault, cause):
    stub.fault = lambda request: fault
    with pytest.raises(ProviderError, match=cause) as stopped:
        decode(hosted, numbered(100), concurrency=3)
    assert len(stub.requests) <= 3
    assert KEY not in str(stopped.value)
    assert stopped.value.__context__ is None  # or a traceback would show the key


def test_calls_in_flight_are_delivered_before_a_fatal_error(stub, monkeypatch):
    monkeypatch.setattr("synapse.decoders.llm.calls.GRACE_SECONDS", 120)
    stub.delay = 0.3
    stub.fault = lambda request: "quota" if len(stub.requests) == 2 else None
    delivered = {}
    with pytest.raises(ProviderError):
        delivered.update(
            decoder_for("openai:stub").decode(Evidence(prompt=p) for p in numbered(99))
        )
    assert len(delivered) == len(stub.requests) - 1 > 0


def test_a_server_that_refuses_everything_stops_the_run(stub):
    stub.fault = lambda request: "400"
    with pytest.raises(ProviderError, match=r"in a row failed.*Invalid request"):
        decode("openai:stub", numbered(200), concurrency=2)
    assert len(stub.requests) <= FAILURES_IN_A_ROW + 2


def test_a_server_that_is_down_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ProviderError, match=f"at http://{address}/v1: Cannot connect"):
            decode("openai:stub", ["a"], retries=0, base_url=f"http://me:hunter2@{address}/v1")


def test_threads_share_one_concurrency_limit(stub):
    three_at_once = threading.Barrier(3, timeout=120)
    stub.delay, stub.reply = 0.1, lambda prompt: (three_at_once.wait(), caption_for(prompt))[1]
    decoder = decoder_for("openai:stub", concurrency=3)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda p: dict(decoder.decode([Evidence(prompt=p)] * 3)), "abc"))
    assert [run[2]["caption"] for run in runs] == [caption_for(prompt) for prompt in "abc"]
    assert stub.most_active <= 3


def test_the_rate_limit_spaces_requests(stub):
    decode("openai:stub", ["loads the client"])
    started = time.monotonic()
    decode("openai:stub", numbered(9), rate_limit=600)
    assert stub.requests[-1].time - started > 0.75  # eight gaps of 0.1 s; a busy machine adds to it


def test_a_server_that_drips_times_out_and_is_hung_up_on(hosted, stub):
    stub.fault = lambda request: "drip"
    stub.on_stall = lambda: pass_time(1000)
    [reply] = decode(hosted, ["a"], timeout=3600, retries=1)
    assert reply["error"] == "No reply in time (SYNAPSE_LLM_TIMEOUT)"
    wait_until(lambda: [request.hung_up for request in stub.requests] == [True, True])


def test_a_queue_at_the_server_does_not_count_against_the_deadline(stub):
    one_at_a_time, served, replies = threading.Lock(), count(), {}

    def as_ollama_does(prompt):
        with one_at_a_time:
            earlier = next(served)
            wait_until(lambda: len(stub.requests) == 8 and len(replies) >= earlier)
            pass_time(1000)
        return caption_for(prompt)

    stub.reply = as_ollama_does
    decoder = decoder_for("openai:stub", timeout=3600, retries=0)
    replies.update(decoder.decode(Evidence(prompt=prompt) for prompt in numbered(8)))
    assert [replies[at]["caption"] for at in range(8)] == list(map(caption_for, numbered(8)))


@pytest.mark.slow
def test_a_busy_server_cannot_put_off_the_deadline_for_ever(stub):
    stub.fault = lambda request: "drip" if request.prompt == "slow" else None
    decoder = decoder_for("openai:stub", timeout=2, retries=0, concurrency=3)
    prompts = chain(["slow"], map(str, count()))
    replies = decoder.answer(Request(Evidence(prompt=prompt)) for prompt in prompts)
    assert "No reply in time" in next(reply for at, reply in replies if at == 0)["error"]


def limits_sent(stub):
    return [{k: v for k, v in r.body.items() if k.startswith("max_")} for r in stub.requests]


@pytest.mark.parametrize("model", ["gpt-5-mini", "openai/gpt-6-luna", "o4-mini", "our-alias"])
def test_a_gateway_gets_the_name_of_the_limit_that_its_model_takes(stub, model):
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    stub.fault = lambda r: (400, {"message": message}) if "max_tokens" in r.body else None
    replies = decode(f"openai:{model}", "abc", concurrency=1)
    assert [reply["caption"] for reply in replies] == list(map(caption_for, "abc"))
    refused = [{"max_tokens": 2048}] if model == "our-alias" else []
    assert limits_sent(stub) == refused + [{"max_completion_tokens": 2048}] * 3


def test_the_default_limit_gives_way_to_a_small_context_and_a_chosen_one_does_not(stub):
    refusal = 400, {"message": "This model's maximum context length is 2048 tokens.", "code": 400}
    stub.fault = lambda r: refusal if r.prompt == "long" or limits_sent(stub)[-1] else None
    long, *replies = decode("openai:stub", ["long", "a", "b"], concurrency=1)
    assert "context length" in long["error"]
    assert [reply["caption"] for reply in replies] == list(map(caption_for, "ab"))
    assert stub.attempts == {"long": 3, "a": 3, "b": 1}
    assert "context length" in decode("openai:stub", ["c"], max_tokens=2048)[0]["error"]


def test_the_plain_chat_model_raises_without_the_key(hosted, stub):
    stub.fault = lambda request: "bad_key"
    with pytest.raises(Exception, match=r"\*\*\*") as raised:
        load_chat_model(hosted).invoke("a")
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_keys_and_addresses_come_from_dotenv(hosted, stub, monkeypatch):
    lines = "".join(f'{name} = "{value}"\r\n' for name, value in stub.environment.items())
    Path(".env").write_text(lines, encoding="utf-8-sig")
    for name in stub.environment:
        monkeypatch.delenv(name)
    assert decoder_for(hosted).options["base_url"].startswith(stub.url)
    decode(hosted, ["a"])
    monkeypatch.setenv("OPENAI_API_KEY", "from-environment\n")
    monkeypatch.setenv("GEMINI_API_KEY", "from-environment")
    decode(hosted, ["a"])
    assert [request.key for request in stub.requests] == [KEY, "from-environment"]


def test_a_compatible_server_needs_no_key_and_gets_a_limit_that_it_knows(stub, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("SYNAPSE_LLM_BASE_URL", f"{stub.url}/v1")
    decode("openai:qwen2.5:7b", ["a"], max_tokens=50)
    decode("openai:qwen2.5:7b", ["a"], temperature="none")
    first, second = (request.body for request in stub.requests)
    assert (first["model"], first["max_tokens"], first["temperature"]) == ("qwen2.5:7b", 50, 0.2)
    assert "temperature" not in second


def test_a_compatible_server_gets_its_own_key_and_never_openais(stub, monkeypatch):
    monkeypatch.setenv("SYNAPSE_LLM_BASE_URL", f"{stub.url}/v1")
    stub.fault = lambda request: None if request.key == "of-the-lab" else "bad_key"
    with pytest.raises(ProviderError, match="Check SYNAPSE_LLM_API_KEY"):
        decode("openai:stub", ["a"])
    monkeypatch.setenv("SYNAPSE_LLM_API_KEY", "of-the-lab")
    assert decode("openai:stub", ["a"])[0]["caption"] == caption_for("a")
    assert KEY not in repr(stub.requests)


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("gpt-4o", KEY, "provider:model"),
        ("openai:", KEY, "provider:model"),
        ("nobody:model", KEY, "Cannot load nobody:model"),
        ("google_genai:stub", "", "set GOOGLE_API_KEY"),
        ("google_genai:stub", "“pasted”", "GOOGLE_API_KEY holds a character"),
    ],
)
def test_a_model_that_cannot_be_loaded_gets_one_line(name, key, message, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", key)
    with pytest.raises(SynapseError, match=message) as refused:
        load_chat_model(name)
    assert "\n" not in str(refused.value)


def test_an_address_needs_its_scheme():
    with pytest.raises(InputError, match="whole address"):
        LLMSettings.load(llm_base_url="localhost:11434")


@pytest.mark.parametrize(
    "reply",
    [
        "\n  A dog runs.\n",
        '"A dog runs."',
        "“A dog runs”.",
        '"A dog runs.',
        "**Caption:** A dog runs.",
        "**A dog runs.**",
        "Sure! Here is a caption:\nA dog runs.\n\nI hope that helps.",
        "<think>A cat?\n\nNo.</think>\nA dog\nruns.",
        "```text\nA dog runs.\n```",
    ],
)
def test_wrapping_is_removed(reply):
    assert clean_caption(reply) == "A dog runs."


@pytest.mark.parametrize("reply", ['"Stop" is on a sign that reads "Stop"', "A dog's toy: 猫."])
def test_a_plain_caption_is_left_alone(reply):
    assert clean_caption(reply) == reply


@pytest.mark.parametrize("reply", ["", " ...", "<think>Still thinking", "Here is the caption:"])
def test_some_replies_hold_no_caption(reply):
    assert clean_caption(reply) == ""
