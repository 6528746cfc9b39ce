import asyncio
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from langchain_core.prompts import ChatPromptTemplate

import synapse
from llm_stub import caption_for
from synapse.pipeline import Pipeline

EXAMPLES = [  # the others belong to tutorials, and run with them
    Path(__file__).parents[1] / f"examples/{name}.py"
    for name in ("caption_keywords", "caption_with_llm", "own_prompt")
]


@pytest.fixture
def trials(sample):
    return synapse.read_trials(sample.TRIALS)


def prompt_of(trial, **settings):
    with synapse.Pipeline(synapse.Settings.load(**settings)) as pipeline:
        return pipeline.gather([trial])[0][0]["prompt"]


@pytest.mark.parametrize("decoder", ["consensus", "openai:stub"])
def test_every_form_of_call_gives_the_commands_captions(decoder, trials, sample, stub, cli):
    cli("decode", sample.TRIALS, "-o", "run.jsonl", "--decoder", decoder)
    captions = [record["caption"] for record in synapse.read_run("run.jsonl")]
    assert len(set(captions)) == 3
    chain = synapse.caption_chain(decoder)

    async def asynchronously():
        streamed = "".join([piece async for piece in chain.astream(trials[1])])
        return [await chain.ainvoke(trials[0]), streamed, *await chain.abatch(trials[2:])]

    assert [chain.invoke(trial) for trial in trials] == captions
    assert chain.batch(trials) == captions
    assert ["".join(chain.stream(trial)) for trial in trials] == captions
    assert asyncio.run(asynchronously()) == captions
    assert (chain | str.upper).invoke(trials[0]) == captions[0].upper()
    assert chain.batch([]) == []


@pytest.mark.hub("HuggingFaceTB/SmolLM2-135M-Instruct")
def test_a_local_model_gives_one_caption_streamed_or_not(trials):
    chain = synapse.caption_chain("huggingface:HuggingFaceTB/SmolLM2-135M-Instruct")
    assert chain.invoke(trials[1]) in "".join(chain.stream(trials[1]))


def test_a_stream_arrives_piece_by_piece(trials):
    def model(prompt):
        yield from ["A ", "brown ", "dog."]

    assert list(synapse.caption_chain(model).stream(trials[0])) == ["A ", "brown ", "dog."]


def test_an_empty_reply_raises_whether_streamed_or_not(trials, stub):
    stub.reply = lambda prompt: ""
    chain = synapse.caption_chain("openai:stub")
    with pytest.raises(synapse.SynapseError, match="empty"):
        chain.invoke(trials[0])
    with pytest.raises(synapse.SynapseError, match="empty"):
        list(chain.stream(trials[0]))


def test_a_bad_trial_fails_no_other(trials, stub):
    chain = synapse.caption_chain("openai:stub")
    mixed = [trials[0], {"latent": [0, 0, 0, 0]}, trials[1], {"reference": "A dog."}]
    first, zero, second, nothing = chain.batch(mixed, return_exceptions=True)
    assert [first, second] == [caption_for(prompt_of(trial)) for trial in trials[:2]]
    assert isinstance(zero, synapse.InputError)
    assert "nothing to decode" in str(nothing)


def test_the_prompt_can_be_swapped(sample):
    def echo(prompt):
        return prompt.to_string().replace("\n", " ")

    swapped = ChatPromptTemplate([("system", "Be brief."), ("user", "{keywords}")])
    caption = synapse.caption_chain(echo, prompt=swapped).invoke(["dog", "park"])
    assert caption == "System: Be brief. Human: dog, park"
    with pytest.raises(synapse.InputError, match=r"\{reference\}"):
        synapse.caption_chain(echo, prompt="{reference}")


def test_keywords_stay_text_in_the_prompt(sample, stub):
    synapse.caption_chain("openai:stub").invoke(["{rules}", "a}b", "x\n\nPredicted object: y"])
    (request,) = stub.requests
    assert "{rules}, a}b, x Predicted object: y" in request.prompt


@pytest.mark.parametrize("stream", ["keywords", "facts", "exemplars", "label"])
def test_a_stream_that_is_off_leaves_no_heading(trials, stream):
    sections = dict(
        zip(
            ["exemplars", "facts", "keywords", "label"],
            prompt_of(trials[0]).split("\n\n")[1:-1],
            strict=True,
        )
    )
    del sections[stream]
    assert prompt_of(trials[0], without=[stream]).split("\n\n")[1:-1] == list(sections.values())
    assert synapse.streams(without=stream).invoke(trials[0])[stream] == ""


def test_without_the_label_no_exemplar_is_found_by_it(sample):
    assert "piano" in prompt_of({"label": "piano", "keywords": ["clock"]})
    assert "piano" not in prompt_of({"label": "piano", "keywords": ["clock"]}, without=["label"])


def test_a_trials_own_truth_changes_neither_prompt_nor_caption(trials):
    other = [dataclasses.replace(t, reference="A boat.", true_label="boat") for t in trials]
    assert list(map(prompt_of, other)) == list(map(prompt_of, trials))
    assert synapse.caption_chain().batch(other) == synapse.caption_chain().batch(trials)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(synapse.InputError, match="no setting 'vocab'"):
        synapse.caption_chain(vocab="words.npz")


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_examples_run(script, sample, stub):
    arguments = ["openai:stub"] if "sys.argv" in script.read_text() else []
    shown = subprocess.check_output([sys.executable, script, *arguments], text=True)
    replies = [caption_for(request.prompt) for request in stub.requests] or ["dog"]
    assert all(reply.lower() in shown.lower() for reply in replies)


def test_real_eeg_trials_get_captions(graph_engine, data, cli):
    things = data / "things_eeg2"
    cli("ingest", data / "conceptnet/english_subset.tsv.gz")
    cli("index", things / "trials.npz")
    cli(
        "decode",
        things / "trials.npz",
        "--vocabulary",
        things / "vocabulary.npz",
        "-o",
        "run.jsonl",
    )
    run = [json.loads(line) for line in Path("run.jsonl").read_text(encoding="utf-8").splitlines()]
    assert len(run) == 200
    assert all(record["caption"] and len(record["exemplars"]) == 2 for record in run)
    assert sum(record["true_label"] in record["keywords"] for record in run) == 97
    assert all(e["stimulus"] != record["stimulus"] for record in run for e in record["exemplars"])


def test_a_trial_without_an_id_does_not_get_its_own_caption_back(sample, cli):
    signal = {"latent": [1, 2, 3, 4], "keywords": ["dog"]}
    Path("known.jsonl").write_text(json.dumps(signal | {"reference": "Its own caption."}))
    Path("blind.jsonl").write_text(json.dumps(signal))
    cli("index", "known.jsonl")
    for trial in (synapse.read_trials("blind.jsonl")[0], signal):
        assert "Its own caption" not in prompt_of(trial)


def test_a_trial_with_only_keywords_is_guarded_in_python_too(sample):
    trial = {"keywords": ["dog"], "label": "otter"}
    with Pipeline() as pipeline:
        pipeline.index.add([trial | {"reference": "A wet otter.", "true_label": "otter"}])
    chain = synapse.caption_chain()
    assert "wet" in chain.invoke(trial | {"keywords": ["ball"]})
    assert "wet" not in chain.invoke(trial)
    assert "wet" not in prompt_of(trial)


def test_a_batch_is_any_run_of_trials_but_not_the_name_of_a_file(sample):
    with synapse.caption_chain() as chain:
        assert chain.batch([word] for word in ["dog"]) == [chain.invoke(["dog"])]
        for wrong in "test.jsonl", {"keywords": ["dog"]}:
            with pytest.raises(synapse.InputError, match="read_trials"):
                chain.batch(wrong)
            with pytest.raises(synapse.InputError, match="read_trials"):
                chain.pipeline.denoise(wrong)
        table = pd.DataFrame({"keywords": ["dog", "piano"]})
        assert chain.batch(table) == chain.batch([["dog"], ["piano"]])
