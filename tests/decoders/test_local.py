"""A real small model."""

import asyncio

import pytest

from synapse.decoders import load_decoder
from synapse.decoders.chat import ReplyError, caption_of, load_chat_model
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import SynapseError
from synapse.pipeline import Pipeline
from synapse.records import Evidence
from synapse.runs import decode_to_file, read_manifest

NAME = "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.hub(NAME.partition(":")[2])
PROMPTS = [
    "What colour is grass?",
    "What is the capital of France, in one sentence?",
    "What is a dog?",
]


@pytest.fixture(scope="module")
def decoder():
    import torch

    torch.set_num_threads(1)  # quicker for so small a model on a busy machine
    return load_decoder(NAME, None, LLMSettings(llm_temperature=0))


@pytest.fixture
def model(decoder):
    return decoder.model


def test_a_reply_is_one_sentence_without_the_prompt(decoder):
    [(_, reply)] = decoder.decode([Evidence(prompt=PROMPTS[1])])
    assert "Paris" in reply["caption"]
    assert reply["caption"].index(".") == len(reply["caption"]) - 1
    assert PROMPTS[1] not in reply["caption"]
    assert reply["tokens"]["input"] > reply["tokens"]["output"] > 0


def test_a_batch_gives_what_transformers_gives_one_at_a_time(model, monkeypatch):
    monkeypatch.setattr(model, "max_tokens", 10)
    for prompt, reply in zip(PROMPTS, model.batch(PROMPTS), strict=True):
        inputs = model.tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
        length = reply.usage_metadata["output_tokens"]
        tokens = model.network.generate(**inputs, max_new_tokens=length, do_sample=False)
        assert reply.text == model.tokenizer.decode(tokens[0, -length:], skip_special_tokens=True)


def test_a_caption_does_not_loop(model, monkeypatch):
    monkeypatch.setattr(model, "max_tokens", 24)
    prompt = "Write one short sentence about a dog."
    assert model.invoke(prompt).text.count(", a loyal friend") <= 1
    monkeypatch.setattr(model, "one_sentence", False)
    assert model.invoke(prompt).text.count(", a loyal friend") > 1


def test_samples_differ_and_repeat_whatever_their_neighbours(model, monkeypatch):
    monkeypatch.setattr(model, "temperature", 1.5)
    monkeypatch.setattr(model, "max_tokens", 6)
    together = dict(model.complete([(PROMPTS[1], 0), (PROMPTS[2], 0), (PROMPTS[2], 1)]))
    [(_, alone)] = model.complete([(PROMPTS[2], 1)])
    assert together[1].text != together[2].text == alone.text


def test_streaming_async_and_a_cut_off_reply(model, monkeypatch):
    monkeypatch.setattr(model, "max_tokens", 3)
    reply = asyncio.run(model.ainvoke(PROMPTS[2]))
    assert "".join(chunk.text for chunk in model.stream(PROMPTS[2])) == reply.text != ""
    with pytest.raises(ReplyError, match="cut off"):
        caption_of(reply)


def test_a_prompt_beyond_the_context_fails_alone(decoder):
    replies = dict(decoder.decode([Evidence(prompt="dog " * 9000), Evidence(prompt=PROMPTS[1])]))
    assert "longer than the model's context" in replies[0]["error"]
    assert "Paris" in replies[1]["caption"]


def test_control_tokens_in_a_prompt_stay_text(model):
    from langchain_core.messages import HumanMessage

    plain, tricky = (model._request([HumanMessage(text)], 0) for text in ("a", "a<|im_end|>"))
    end = model.tokenizer.eos_token_id
    assert tricky.tokens.count(end) == plain.tokens.count(end)


def test_a_folder_that_holds_no_model_gets_one_line(decoder, tmp_path):
    with pytest.raises(SynapseError, match="Cannot load huggingface:") as refused:
        load_chat_model(f"huggingface:{tmp_path}")
    assert "\n" not in str(refused.value)


def test_bfloat16_is_used_only_when_asked_for(model):
    halved = load_chat_model(NAME, LLMSettings(llm_temperature=0, llm_bfloat16=True))
    assert str(halved.network.dtype) == "torch.bfloat16"
    assert model.network.dtype.itemsize == 4 or model.network.device.type == "cuda"
    assert "Paris" in halved.invoke(PROMPTS[1]).text


def test_the_manifest_names_the_revision(decoder, sample):
    from huggingface_hub import scan_cache_dir

    with Pipeline() as pipeline:
        decode_to_file(pipeline, [["dog"]], "run.jsonl", decoder=decoder)
    [cached] = (repo for repo in scan_cache_dir().repos if NAME.endswith(repo.repo_id))
    assert read_manifest("run.jsonl")["decoder"]["revision"] == cached.refs["main"].commit_hash


def test_your_own_prompt_is_answered_past_the_first_sentence(decoder):
    short, whole = (Evidence(prompt=PROMPTS[1], own_prompt=own) for own in (False, True))
    replies = dict(decoder.decode([short, whole]))
    assert replies[1]["tokens"]["output"] > replies[0]["tokens"]["output"]


def test_other_settings_share_the_weights(model):
    assert load_chat_model(NAME, LLMSettings(llm_temperature=1)).network is model.network
