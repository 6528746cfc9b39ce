import os
import subprocess
import sys
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.decoders.consensus import ConsensusDecoder
from synapse.errors import InputError, StoreError
from synapse.evaluation import evaluate
from synapse.records import Evidence, Identity
from synapse.runs import read_run
from synapse.trials import Trial

pytestmark = pytest.mark.filterwarnings("ignore:Local mode performs exact")

CAPTIONS = {
    "dog": [
        "A brown dog running on the grass.",
        "A brown dog with a red collar.",
        "A black dog with a ball on a beach.",
        "A small dog is sleeping on a couch.",
        "A puppy in a basket.",
    ],
    "piano": ["A black piano in a room.", "The image shows a black piano with a wooden bench."],
    "boat": ["A blue boat on a lake."],
}
TRIALS = [
    Trial(f"{label}{n}", f"{label}{n}.jpg", None, None, latent, reference=text, true_label=label)
    for latent, (label, texts) in zip(np.eye(3), CAPTIONS.items(), strict=True)
    for n, text in enumerate(texts)
]


def fact(start, end):
    return {"start": start, "relation": "AtLocation", "end": end, "weight": 1.0, "text": ""}


@pytest.fixture
def decoder(embedded):
    embedded.add(TRIALS)
    return ConsensusDecoder(embedded)


@pytest.mark.parametrize(
    "evidence",
    [
        Evidence(label="Piano"),
        Evidence(kept=["pianos", "dog"]),
        Evidence(kept=["red42", "piano"]),
        Evidence(facts=[fact("piano", "room")]),
        Evidence(exemplars=[{"id": "x", "stimulus": None, "caption": "A piano.", "score": 1}]),
        Evidence(kept=["piano"], label="dog", label_confidence=0.1),
        Evidence(kept=["dog"], label="piano", label_confidence=0.9),
        Evidence(kept=["dog", "piano"], scores={"dog": 0.1, "piano": 0.9}),
    ],
)
def test_any_evidence_sets_the_topic(decoder, evidence):
    assert "piano" in decoder.caption(evidence)


def test_a_latent_alone_sets_the_topic(index):
    index.add(TRIALS[3:7])
    decoder = ConsensusDecoder(index)
    assert "piano" in decoder.caption(Evidence(latent=np.array([0, 1, 0.1])))
    assert "dog" in decoder.caption(Evidence(latent=np.array([1, 0, 0.1])))


def test_no_evidence_gives_a_typical_caption(decoder):
    assert "dog" in decoder.caption(Evidence())


def test_a_well_covered_thing_gets_a_whole_indexed_caption(decoder):
    assert decoder.caption(Evidence(label="dog")) in CAPTIONS["dog"]


def test_a_caption_that_only_mentions_the_thing_is_not_used(decoder):
    assert decoder.caption(Evidence(kept=["collar"])) == "A collar."


def test_a_thing_that_no_caption_shows_is_still_named(decoder):
    assert decoder.caption(Evidence(kept=["otter", "piano"])) == "An otter."


def test_a_fact_lets_it_borrow_a_setting(decoder):
    evidence = Evidence(kept=["otter", "piano", "lake"], facts=[fact("otter", "lake")])
    assert decoder.caption(evidence) == "An otter on a lake."


def test_coverage_by_the_index_does_not_give_the_answer_away(decoder):
    """Under the guard, the true concept is the only one here that has no caption."""
    own = {"identity": Identity("boat0", "boat0.jpg")}
    assert "piano" in decoder.caption(Evidence(kept=["piano", "boat"], **own))
    assert "boat" in decoder.caption(Evidence(kept=["boat", "piano"], **own))


@pytest.mark.slow
@settings(max_examples=12)
@given(
    own=st.sampled_from(TRIALS),
    guard=st.sampled_from(["id", "stimulus"]),
    kept=st.lists(st.sampled_from(["dog", "piano", "boat", "ball", "lake", "otter"]), unique=True),
)
def test_own_trial_counts_as_if_never_indexed(open_index, own, guard, kept):
    whole, rest = open_index(uuid4().hex), open_index(uuid4().hex)
    whole.add(TRIALS)
    rest.add([trial for trial in TRIALS if trial is not own])
    evidences = [
        Evidence(Identity(**{guard: getattr(own, guard)}), kept, label=label, latent=latent)
        for label in (None, own.true_label)
        for latent in (None, own.latent)
    ]
    assert ConsensusDecoder(whole).captions(evidences) == ConsensusDecoder(rest).captions(evidences)


def test_batch_and_order_change_nothing(decoder):
    evidences = [Evidence(Identity.of(t), ["ball"], latent=t.latent) for t in TRIALS]
    evidences += [Evidence(label=label) for label in CAPTIONS]
    alone = [decoder.caption(evidence) for evidence in evidences]
    assert decoder.captions(evidences) == alone == decoder.captions(evidences[::-1])[::-1]


def test_it_follows_the_index(decoder, embedded):
    decoder.caption(Evidence(label="otter"))
    embedded.add([Trial("new", reference="A wet otter with a fish.", true_label="otter")])
    assert "wet otter" in decoder.caption(Evidence(label="otter"))


def test_nothing_to_write_from_is_explained(embedded):
    decoder = ConsensusDecoder(embedded)
    with pytest.raises(StoreError, match="synapse index"):
        decoder.caption(Evidence(label="dog"))
    embedded.add(TRIALS[:1])
    with pytest.raises(InputError, match="other stimuli"):
        decoder.caption(Evidence(Identity("dog0"), label="dog"))


@given(kept=st.lists(st.text(max_size=8), max_size=4), label=st.none() | st.text(max_size=8))
def test_any_words_get_a_caption(decoder, kept, label):
    assert decoder.caption(Evidence(kept=kept, label=label)).endswith(".")


@pytest.mark.parametrize("caption", ["...", "猫がいる。", "x"])
def test_captions_that_are_not_english_are_used_whole(embedded, caption):
    embedded.add([Trial("a", reference=caption, true_label="3")])
    assert ConsensusDecoder(embedded).caption(Evidence(label="3")) == caption


@pytest.mark.parametrize("indexed", [False, True])
def test_rerank_weighs_the_evidence_and_the_other_samples(embedded, indexed):
    if indexed:
        embedded.add(TRIALS)
    rerank = ConsensusDecoder(embedded).rerank
    samples = ["A boat in a room.", "A piano in a room."]
    assert rerank(Evidence(kept=["piano"]), samples) == samples[1]
    assert rerank(Evidence(label="boat"), samples) == samples[0]
    odd_one_first = ["Sure, here it is!", "An otter in a river.", "An otter in a river."]
    assert rerank(Evidence(), odd_one_first) == "An otter in a river."
    with pytest.raises(InputError):
        rerank(Evidence(), [])


def test_real_labels_beat_the_controls_in_any_process(cli, data, tmp_path):
    trials = data / "imagenet_eeg/trials.jsonl"
    cli("index", trials)
    cli("decode", trials, "-o", "here.jsonl")
    command = [sys.executable, "-m", "synapse", "decode", trials, "-o", "there.jsonl"]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    run = read_run(tmp_path / "here.jsonl")
    assert run == read_run(tmp_path / "there.jsonl")
    controls = evaluate(run, protocol="published", metrics="rouge,bleu,content").summary["controls"]
    for control in ("no_signal", "shuffled"):
        for metric in ("rouge1", "bleu4", "content_f1"):
            assert controls[control][metric]["interval"][0] > 0
