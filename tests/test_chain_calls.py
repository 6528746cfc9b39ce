"""The chain as a LangChain citizen: traces, settings of one call, tools, own models, cancelling."""

import asyncio
import os
import signal
import threading
import time
import traceback
from collections import Counter

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, SecretStr

import synapse
from llm_stub import KEY, caption_for
from support import pass_time, wait_until
from synapse.decoders.llm import calls
from synapse.exemplars import ExemplarIndex
from synapse.stages import STAGES

pytestmark = pytest.mark.usefixtures("sample", "stub")

WORDS = ["mushroom", "forest", "piano", "moss", "clock"]
OWN_KEY = "own-key-9876543210"


def spans(run):
    return [run, *(span for child in run.child_runs for span in spans(child))]


def traced(call):
    """What `call(config)` returns or raises, and the runs of its trace."""
    collector = RunCollectorCallbackHandler()
    try:
        return call({"callbacks": [collector]}), collector.traced_runs
    except synapse.SynapseError as error:
        return error, collector.traced_runs


async def collect(pieces):
    return [piece async for piece in pieces]


FORMS = {
    "invoke": lambda chain, *a, **k: chain.invoke(WORDS, *a, **k),
    "batch": lambda chain, *a, **k: chain.batch([WORDS], *a, **k)[0],
    "stream": lambda chain, *a, **k: "".join(chain.stream(WORDS, *a, **k)),
    "ainvoke": lambda chain, *a, **k: asyncio.run(chain.ainvoke(WORDS, *a, **k)),
    "abatch": lambda chain, *a, **k: asyncio.run(chain.abatch([WORDS], *a, **k))[0],
    "astream": lambda chain, *a, **k: "".join(asyncio.run(collect(chain.astream(WORDS, *a, **k)))),
}


@pytest.fixture(params=FORMS)
def call(request):
    return FORMS[request.param]


def test_each_stage_is_a_span_that_shows_its_results(call):
    chain = synapse.caption_chain("openai:stub", protected=1)
    caption, [run] = traced(lambda config: call(chain, config))
    stages = {span.name: span for span in run.child_runs}
    assert run.name == "caption_chain"
    assert list(stages) == [*STAGES, "decoder"]
    assert {"frontend", "keywords", "graph", "exemplars", "prompt"} <= stages.keys()
    assert "piano" in stages["graph"].outputs["dropped"]
    assert "exemplars" in stages["exemplars"].outputs.keys() - stages["graph"].outputs.keys()
    assert caption == caption_for(stages["prompt"].outputs["prompt"])
    assert [span.name for span in stages["decoder"].child_runs] == ["ChatOpenAI"]


def test_the_stages_show_in_the_graph_and_in_events():
    chain = synapse.caption_chain("openai:stub")
    assert {*STAGES, "decoder"} <= {node.name for node in chain.get_graph().nodes.values()}
    events = asyncio.run(collect(chain.astream_events(WORDS)))
    assert [e["name"] for e in events if e["event"] == "on_chain_end"][:-1] == [*STAGES, "decoder"]
    assert "on_chat_model_stream" in {event["event"] for event in events}


def test_a_batch_asks_each_store_once(monkeypatch):
    asked = Counter()

    def count(kind, name):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *a, **k: asked.update([name]) or method(*a, **k))

    count(synapse.Pipeline, "read_graph")
    count(ExemplarIndex, "search")
    chain, trials = synapse.caption_chain("openai:stub"), [WORDS[n:] for n in range(4)]
    captions, runs = traced(lambda config: chain.batch(trials, config))
    assert asked == {"read_graph": 1, "search": 1}
    assert [len(run.child_runs[-1].child_runs) for run in runs] == [1] * 4
    assert asyncio.run(chain.abatch(trials)) == captions
    assert asked == {"read_graph": 2, "search": 2}


def test_settings_last_for_one_call(call, stub):
    chain = synapse.caption_chain(decoder="openai:stub", llm_temperature=0.5)
    changes = {"protected": 0, "llm_temperature": 0, "decoder": "openai:other"}
    call(chain, **changes)
    call(chain.bind(**changes))
    call(chain, {"configurable": changes})
    call(chain.with_config(configurable=changes) | str)
    call(chain)
    sent = [(r.body["model"], r.body["temperature"], "piano" in r.prompt) for r in stub.requests]
    assert sent == [("other", 0, False)] * 4 + [("stub", 0.5, True)]


def test_each_input_of_a_batch_can_have_its_own_settings():
    configs = [{"configurable": {"protected": m}} for m in (0, 5, -1, 0)]
    none, five, bad, again = synapse.streams().batch([WORDS] * 4, configs, return_exceptions=True)
    assert ("piano" in none["keywords"], "piano" in five["keywords"]) == (False, True)
    assert again == none and "protected" in str(bad)


@pytest.mark.parametrize("name", ["protectd", "llm_temprature", "temperature"])
def test_an_unknown_setting_is_refused(call, name):
    chain = synapse.caption_chain()
    for attempt in (
        lambda: call(chain, **{name: 1}),
        lambda: call(chain.bind(**{name: 1})),
        lambda: call(chain, {"configurable": {name: 1}}),
    ):
        with pytest.raises(synapse.InputError, match=f"no setting '{name}'"):
            attempt()


def test_other_runnables_keep_their_configurable_names(stub):
    config = {"configurable": {"thread_id": "7", "warmth": 0.9}}
    assert (synapse.caption_chain() | str.upper).invoke(WORDS, config).isupper()
    model = ChatOpenAI(model="stub").configurable_fields(temperature=ConfigurableField("warmth"))
    synapse.caption_chain(model).invoke(WORDS, config)
    assert stub.requests[0].body["temperature"] == 0.9


def test_max_concurrency_is_kept_to(stub):
    stub.delay = 0.05
    synapse.caption_chain("openai:stub").batch([WORDS] * 6, {"max_concurrency": 1})
    assert stub.most_active == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "consensus", "decoder": "consensus"}, "only one"),
        ({"prompt": "{keywords}"}, "reads no prompt"),
        ({"llm_samples": 3}, "gives no samples"),
        ({"model": str, "llm_temperature": 0}, "model of your own"),
        ({"model": str, "prompt": '{"a": {"b": "{keywords}"}}'}, "Double any brace"),
        ({"model": str, "prompt": "{keywords"}, "Double any brace"),
        ({"model": str, "prompt": "{} {keywords.__class__}"}, "Double any brace"),
        ({"model": str, "prompt": ChatPromptTemplate([("user", "{reference}")])}, "reference"),
    ],
)
def test_arguments_that_would_be_ignored_or_fail_later_are_refused(arguments, message):
    with pytest.raises(synapse.InputError, match=message):
        synapse.caption_chain(**arguments)


def test_a_chain_closes_its_own_pipeline_and_not_yours(monkeypatch):
    closed, close = [], ExemplarIndex.close
    monkeypatch.setattr(ExemplarIndex, "close", lambda index: closed.append(index) or close(index))
    with synapse.Pipeline(synapse.Settings.load(protected=0)) as mine:
        with synapse.streams(pipeline=mine) as chain:
            assert "piano" not in chain.invoke(WORDS)["keywords"]
            assert chain.pipeline.index is mine.index
        assert not closed
        with synapse.caption_chain().bind(protected=0) as chain:
            index = chain.pipeline.index
        assert closed == [index]


@pytest.mark.filterwarnings("ignore:This API is in beta")
def test_the_chain_is_a_tool():
    chain = synapse.caption_chain()
    assert {"keywords", "latent", "label"} <= chain.get_input_jsonschema()["properties"].keys()
    assert chain.get_output_jsonschema()["type"] == "string"
    tool = chain.as_tool()
    offered = convert_to_openai_tool(tool)["function"]
    assert offered["name"] == "caption_chain" and "keywords" in offered["parameters"]["properties"]
    assert tool.invoke({"keywords": WORDS}) == chain.invoke(WORDS)
    assert asyncio.run(tool.ainvoke({"label": "dog"})) == chain.invoke({"label": "dog"})
    assert synapse.streams().as_tool().invoke({"label": "dog"})["label"] == "dog"


@pytest.mark.parametrize("prompt", ["{keywords}", ChatPromptTemplate([("user", "{keywords}")])])
def test_the_reply_to_your_own_prompt_is_whole(call, stub, prompt):
    whole = '"Sure:"\n{"caption":"A dog",\n\n"sure": false}\n'
    stub.reply = lambda prompt: whole
    assert call(synapse.caption_chain("openai:stub", prompt=prompt)) == whole


class Scene(BaseModel):
    caption: str


def test_a_structured_model_gives_its_object(stub):
    chain = synapse.caption_chain(ChatOpenAI(model="stub").with_structured_output(Scene))
    stub.reply = lambda prompt: '{"caption": "A dog."}'
    assert chain.batch([WORDS]) == list(chain.stream(WORDS))[-1:] == [Scene(caption="A dog.")]
    assert asyncio.run(chain.ainvoke(WORDS)) == Scene(caption="A dog.")
    stub.reply = lambda prompt: '{"kaption": 1}'
    with pytest.raises(synapse.SynapseError, match="does not fit its schema"):
        chain.invoke(WORDS)


def test_with_retry_hands_no_input_anothers_answer(stub):
    stub.fault = lambda r: "400" if r.prompt == "doomed" or r.attempt < len(r.prompt) - 2 else None
    chain = synapse.caption_chain("openai:stub", prompt="{label}")
    trials = [{"label": label} for label in ("flaky", "doomed", "ok")]
    for wrapped in (chain, chain.bind(protected=1).with_config(tags=["x"])):
        retrying = wrapped.with_retry(wait_exponential_jitter=False)
        for batch in (retrying.batch, lambda *a, r=retrying, **k: asyncio.run(r.abatch(*a, **k))):
            stub.attempts.clear()
            flaky, doomed, fine = batch(trials, return_exceptions=True)
            assert (flaky, fine) == (caption_for("flaky"), caption_for("ok"))
            assert isinstance(doomed, synapse.SynapseError)
            assert stub.attempts == {"flaky": 3, "doomed": 3, "ok": 1}


def test_exhausted_quota_ends_a_batch_and_keeps_what_was_paid_for(stub):
    stub.fault = lambda request: "no_credit" if len(stub.requests) > 1 else None
    chain = synapse.caption_chain("openai:stub", llm_concurrency=1)
    first, *rest = chain.batch([WORDS] * 30, return_exceptions=True)
    assert first == caption_for(stub.requests[0].prompt) and len(stub.requests) == 2
    assert all("quota is used up" in str(error) for error in rest)


class Talkative(GenericFakeChatModel):
    password: SecretStr

    def _generate(self, *_, **__):
        raise RuntimeError("Refused") from OSError(self.password.get_secret_value())


def in_a_function(model):
    async def awaiting(prompt):
        return await model.ainvoke(prompt)

    return RunnableLambda(lambda prompt: model.invoke(prompt), awaiting)


MODELS = {
    "openai": lambda: "openai:stub",
    "gemini": lambda: "google_genai:stub",
    "own openai": lambda: ChatOpenAI(model="stub", api_key=OWN_KEY).bind(seed=1),
    "own gemini": lambda: ChatGoogleGenerativeAI(model="stub", api_key=OWN_KEY),
    "own class": lambda: Talkative(messages=iter([]), password=OWN_KEY),
    "hidden openai": lambda: in_a_function(ChatOpenAI(model="stub", api_key=lambda: OWN_KEY)),
    "hidden gemini": lambda: in_a_function(MODELS["own gemini"]()),
}


@pytest.mark.parametrize("form", ["invoke", "stream", "ainvoke"])
@pytest.mark.parametrize("model", MODELS)
def test_no_key_is_in_an_exception_or_a_trace(stub, model, form):
    stub.fault = lambda request: "bad_key"
    chain = synapse.caption_chain(MODELS[model]())
    error, [run] = traced(lambda config: FORMS[form](chain, config))
    assert (error.__cause__, error.__context__) == (None, None)
    fields = ("error", "inputs", "outputs", "extra", "serialized", "events")
    trace = repr([getattr(span, field) for span in spans(run) for field in fields])
    assert "***" in trace
    for shown in ("".join(traceback.format_exception(error)), trace):
        assert KEY not in shown and OWN_KEY not in shown


def test_no_handler_gets_ahead_of_the_redaction(stub):
    stub.fault = lambda request: "bad_key"
    chain = synapse.caption_chain(MODELS["own openai"]().with_config(tags=["x"]) | str)
    for count in range(1, 20):
        collectors = [RunCollectorCallbackHandler() for _ in range(count)]
        with pytest.raises(synapse.SynapseError):
            chain.invoke(WORDS, {"callbacks": collectors})
        errors = repr([span.error for each in collectors for span in spans(each.traced_runs[0])])
        assert "***" in errors and OWN_KEY not in errors


def test_secrets_in_settings_stay_out_of_a_trace(stub):
    url = stub.url.replace("//", "//me:hunter22@") + "/v1"
    chain = synapse.caption_chain("openai:stub")
    _, [run] = traced(lambda c: chain.invoke(WORDS, c, llm_base_url=url, llm_api_key=OWN_KEY))
    trace = repr([vars(span) for span in spans(run)])
    assert "127.0.0.1" in trace and "hunter22" not in trace and OWN_KEY not in trace
    with pytest.raises(synapse.InputError, match="give llm_api_key as an argument"):
        chain.invoke(WORDS, {"configurable": {"llm_api_key": OWN_KEY}})


@pytest.mark.parametrize("form", ["ainvoke", "abatch", "astream"])
@pytest.mark.parametrize("model", ["openai", "own openai"])
def test_cancelling_a_task_ends_its_requests(stub, model, form):
    stub.fault = lambda request: "drip"
    chain = synapse.caption_chain(MODELS[model](), llm_concurrency=1, llm_timeout=3600)
    calls = {
        "ainvoke": lambda: chain.ainvoke(WORDS),
        "abatch": lambda: chain.abatch([WORDS] * 9),
        "astream": lambda: collect(chain.astream(WORDS)),
    }

    async def cancel():
        task = asyncio.create_task(calls[form]())
        await asyncio.to_thread(wait_until, lambda: stub.requests)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(wait_until, lambda: stub.requests[0].hung_up)
        stub.fault = lambda request: None
        await chain.ainvoke(WORDS)  # through the one slot, so after anything that was left over

    asyncio.run(cancel())
    assert len(stub.requests) == 2


@pytest.mark.parametrize("model", ["openai", "own openai"])
def test_leaving_a_stream_ends_its_request(stub, model):
    stub.fault = lambda request: "drip"
    for piece in synapse.caption_chain(MODELS[model](), llm_timeout=3600).stream(WORDS):
        assert piece == "drip "
        break
    wait_until(lambda: stub.requests[0].hung_up)


def test_ctrl_c_ends_the_requests_of_a_batch(stub):
    stub.fault = lambda request: os.kill(os.getpid(), signal.SIGINT) or "drip"
    chain = synapse.caption_chain("openai:stub", llm_concurrency=1, llm_timeout=3600)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        chain.batch([WORDS] * 9)
    signal.signal(signal.SIGINT, before)
    wait_until(lambda: stub.requests[0].hung_up)
    assert len(stub.requests) == 1


def test_a_deadline_that_comes_with_a_piece_still_ends_the_stream(stub):
    stub.fault = lambda request: "drip"
    chain = synapse.caption_chain("openai:stub", llm_timeout=1)
    with pytest.raises(synapse.SynapseError, match="No reply in time"):
        for count, _ in enumerate(chain.stream(WORDS)):
            if count == 0:  # as on a busy machine, the calls stand still until the time is up
                calls._loop(os.getpid()).call_soon_threadsafe(time.sleep, 1)
            assert count < 100


def test_a_stream_is_retried_only_before_its_first_piece(stub):
    stub.fault = lambda request: "500" if request.attempt == 1 else "drip"
    pieces = []
    with pytest.raises(synapse.SynapseError, match="No reply in time"):
        for piece in synapse.caption_chain("openai:stub", llm_timeout=3600).stream(WORDS):
            pieces.append(piece)
            pass_time(1000)
    assert set(pieces) == {"drip "} and len(stub.requests) == 2


def test_your_own_model_has_a_deadline_too(call):
    release = threading.Event()

    async def never(prompt):
        await asyncio.Event().wait()

    chain = synapse.caption_chain(RunnableLambda(lambda _: release.wait(), never), llm_timeout=0.1)
    with pytest.raises(synapse.SynapseError, match="No reply in time"):
        call(chain)
    release.set()
