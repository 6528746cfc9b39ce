"""From labelled trials to claims on new ones. The trials are simulated, unless they are THINGS'."""

import json
from dataclasses import replace
from math import log2
from pathlib import Path

import numpy as np
import pytest

from benchmarks.claims import Judge, halves
from synapse import InputError, Pipeline, calibrate, evaluate, read_trials, save_calibration
from synapse.claims.wording import claim_text
from synapse.evaluation.controls.noise import noise_trials
from synapse.trial_files import write_trials
from synapse.trials import Trial, as_trial
from synapse.trials.ids import with_ids


def denoised(cli, trials="new.jsonl", *flags):
    out = cli("denoise", "-i", trials, "--calibration", "cal.json", "--json", *flags).out
    return [json.loads(line) for line in out.splitlines()]


def with_calibration(trials, **settings):
    pipeline = Pipeline().replace(**settings)
    save_calibration(calibrate(pipeline, trials).calibration, "cal.json")
    return pipeline.replace(calibration="cal.json")


def test_claims_back_off_to_kinds_and_are_true(graph_engine, cli, kinds, calibrated):
    assert "Reliability of the claims" in calibrated
    records = denoised(cli)
    claims = [(r["claim"]["concept"], r["true_label"]) for r in records if r["claim"]]
    assert {"bird", "vehicle", "food", "tool", "goose"} <= {concept for concept, _ in claims}
    assert evaluate(records).metrics["claim_true"] >= 80

    bird = next(r for r in records if r["claim"] and r["claim"]["concept"] == "bird")
    shares = {w: p for w, p in bird["probabilities"].items() if kinds[w] == "bird"}
    assert bird["claim"]["probability"] == pytest.approx(sum(shares.values()), abs=0.03)
    assert bird["claim"]["text"] == claim_text("bird", max(shares, key=shares.get))
    assert (bird["claim_words"], bird["claim_worth"]) == (list(shares), log2(20 / 5))
    assert all(0.9 < sum(r["probabilities"].values()) + r["none_of_these"] < 1.001 for r in records)


def test_a_claim_depends_on_no_other_trial_and_not_on_its_truth(calibrated):
    pipeline, trials = Pipeline().replace(calibration="cal.json"), read_trials("new.jsonl")[:40]
    blind = [replace(trial, true_label=None, reference=None) for trial in trials]
    alone = [pipeline.denoise([trial])[0]["claim"] for trial in blind]
    assert [record["claim"] for record in pipeline.denoise(trials)] == alone


def test_without_a_calibration_nothing_is_a_probability(cli, calibrated):
    plain = json.loads(cli("denoise", "-i", "new.jsonl", "--json").out.splitlines()[0])
    assert not {"claim", "probabilities"} & plain.keys()
    assert denoised(cli)[0].items() >= plain.items()


def test_a_higher_certainty_claims_less(cli, calibrated):
    usual = evaluate(denoised(cli)).metrics
    cli("calibrate", "known.jsonl", "-o", "cal.json", "--certainty", 0.92)
    surer = evaluate(denoised(cli)).metrics
    assert surer["claim_true"] >= 92
    assert 0 < surer["claim_bits"] < usual["claim_bits"]


def test_noise_and_too_few_trials_get_no_claims(cli, kinds, simulate):
    for stimuli, signal in ((120, 0), (8, 1)):
        simulate("known", stimuli, signal=signal), simulate("new", signal=signal)
        assert "no claim" in cli("calibrate", "known.jsonl", "-o", "cal.json").out
        assert not any(record["claim"] for record in denoised(cli))


def test_bare_ranks_and_labels_are_evidence_too(kinds, simulate):
    def ranks(trial):
        return replace(trial, scores=None)

    def labels(trial):
        return replace(trial, keywords=None, scores=None, label=trial.keywords[0])

    for reduce in (ranks, labels):
        pipeline = with_calibration(list(map(reduce, simulate("known", 200))))
        metrics = evaluate(pipeline.denoise(map(reduce, simulate("new")))).metrics
        assert metrics["claim_true"] >= 80
        assert metrics["claim_bits"] > 0.5


def test_a_sense_comes_from_its_company_or_from_the_user(cli, calibrated):
    def kinds_of(word):
        return Pipeline().replace(calibration="cal.json").calibration.summary["kinds"][word]

    assert "bird" in kinds_of("crane")  # WordNet's first is the machine
    for stated in ("crane=device", "Crane=crane.n.04"):
        cli("calibrate", "known.jsonl", "-o", "cal.json", "--sense", stated)
        assert kinds_of("crane") == ["device", "artifact"]
    refused = cli("calibrate", "known.jsonl", "-o", "cal.json", "--sense", "crane=fish", status=1)
    assert "crane.n.05 (aquatic_bird, bird, animal, living_thing)" in refused.err

    Path("mine.csv").write_text("relation,start,end\nIsA,crane,device\nIsA,pizza,lunch\n")
    cli("ingest", "mine.csv")
    cli("calibrate", "known.jsonl", "-o", "cal.json")
    assert "bird" not in kinds_of("crane")
    assert {"lunch", "food"} <= {*kinds_of("pizza")}


def test_its_own_trials_are_never_scored(cli, calibrated):
    write_trials([replace(trial, id=None) for trial in read_trials("known.jsonl")], "renamed.jsonl")
    assert all(record["seen_in_training"] for record in denoised(cli, "renamed.jsonl"))
    assert not any(record["seen_in_training"] for record in denoised(cli))
    with pytest.raises(InputError, match="seen in training"):
        evaluate(denoised(cli, "known.jsonl", "--pool-by", "stimulus"))


def test_what_cannot_be_calibrated_is_explained(cli, kinds, simulate):
    trials = simulate("known")
    for change, message in [
        (lambda t: replace(t, true_label=None), "360 are without a true_label"),
        (lambda t: replace(t, true_label="goose"), "two classes"),
        (lambda t: replace(t, seen_in_training=True), "360 are seen in training"),
        (lambda t: Trial(latent=np.array(t.scores), true_label=t.true_label), "--vocabulary"),
    ]:
        write_trials(map(change, trials), "bad.jsonl")
        assert message in cli("calibrate", "bad.jsonl", "-o", "cal.json", status=1).err
    assert "0.8" in cli("calibrate", "known.jsonl", "-o", "c", "--certainty", 80, status=1).err
    assert "could replace" in cli("calibrate", "known.jsonl", "-o", "known.jsonl", status=1).err
    assert "exists" in cli("calibrate", "known.jsonl", "-o", "bad.jsonl", status=1).err

    odd = [replace(trials[0], true_label=None), replace(trials[1], true_label="xyzzy"), *trials[2:]]
    write_trials(odd, "odd.jsonl")
    out = cli("calibrate", "odd.jsonl", "-o", "cal.json").out
    assert "Skipped: 1 without a true_label" in out
    assert "no kind for 1 of the concepts (xyzzy)" in out


def test_what_has_no_truth_or_no_choice_is_named(kinds):
    with pytest.raises(InputError, match="rename that: label, class"):
        calibrate(Pipeline(), [{"label": "goose", "class": "goose"}] * 30)
    trials = [{"label": "goose", "true_label": word} for word in kinds]
    with pytest.raises(InputError, match="Every trial is decoded as 'goose'"):
        calibrate(Pipeline(), trials)
    trials = [{"label": row % 2, "true_label": word} for row, word in enumerate(kinds)]
    with pytest.raises(InputError, match=r"such as 0, .* Spell them alike\."):
        calibrate(Pipeline(), trials)
    np.savez("twice.npz", word=["goose", "jeep", "Goose"], vector=np.eye(3))
    trials = [{"latent": [1, row, 0], "true_label": word} for row, word in enumerate(kinds)]
    with pytest.raises(InputError, match="has 'goose' 2 times"):
        calibrate(Pipeline().replace(vocabulary="twice.npz"), trials)


def test_a_matrix_of_many_classes_has_them_all_as_candidates_and_as_stimuli(kinds):
    names, random = [*kinds, *(f"thing{n}" for n in range(40))], np.random.default_rng(0)
    scores = np.tile(np.eye(60), (3, 1)) + random.normal(0, 0.3, (180, 60))
    scores[:, -1] = -9  # never a keyword
    trials = [
        {"candidate_names": names, "candidate_scores": row, "true_label": names[at % 60]}
        for at, row in enumerate(scores)
    ]
    assert calibrate(Pipeline(), trials).stimuli == 60
    assert calibrate(Pipeline(), trials[:40]).stimuli is None
    [record] = with_calibration(trials, top_k=10).denoise(trials[:1])
    assert (record["candidates"], record["seen_in_training"]) == (60, True)


def test_a_calibration_is_refused_where_it_does_not_hold(cli, calibrated):
    def refusal(*arguments, calibration="cal.json"):
        return cli("denoise", *arguments, "--calibration", calibration, status=1).err

    assert "no scores" in refusal("goose", "jeep")
    other = [replace(t, keywords=[f"x{w}" for w in t.keywords]) for t in read_trials("new.jsonl")]
    write_trials(other, "other.jsonl")
    assert "another vocabulary" in refusal("-i", "other.jsonl")
    assert "not a calibration" in refusal("-i", "new.jsonl", calibration="known.jsonl")
    text = Path("cal.json").read_text()
    for old, new, message in [
        ('"format_version":1', '"format_version":2', "format version 2"),
        ('"certainty":0.8', '"certainty":0.9', "damaged"),
    ]:
        Path("changed.json").write_text(text.replace(old, new))
        assert message in refusal("-i", "new.jsonl", calibration="changed.json")
    cli("ingest", "--remove", "wordnet")
    assert "ingest --wordnet" in refusal("-i", "new.jsonl")


def test_without_kinds_a_claim_is_a_word_or_nothing(cli, simulate):
    Path("edges.csv").write_text("relation,start,end\nAtLocation,goose,lake\n")
    cli("ingest", "edges.csv")
    simulate("known", signal=3), simulate("new", signal=3)
    assert "a word or nothing" in cli("calibrate", "known.jsonl", "-o", "cal.json").out
    assert all(r["claim"]["concept"] in r["keywords"] for r in denoised(cli) if r["claim"])
    assert evaluate(denoised(cli)).metrics["claim_true"] >= 80


@pytest.mark.parametrize(
    ("concept", "guess", "text"),
    [
        ("bird", "goose", "A bird, perhaps a goose."),
        ("food", "popcorn", "Something to eat or drink, perhaps popcorn."),
        ("artifact", "tongs", "Something man-made, perhaps a pair of tongs."),
        ("eagle", None, "An eagle."),
    ],
)
def test_claims_are_everyday_english(concept, guess, text):
    assert claim_text(concept, guess) == text


@pytest.fixture
def things(data, cli, sample, load_wordnet):
    judge = Judge(data / "things_eeg2/concepts.tsv", Path("/usr/share/wordnet"))
    load_wordnet([form for word in judge.kinds for form in (word, word[:-1], word.split()[-1])])
    return judge


def test_real_lists_get_true_claims_and_noise_gets_none(data, things):
    new, known = halves(read_trials(data / "things_eeg2/keyword_trials.jsonl.gz"))
    pipeline = with_calibration(known)
    found = things.score(pipeline.denoise(new))
    assert found.true >= 80
    assert found.bits > max(1.9, 3 * found.control_bits)
    assert things.score(pipeline.denoise(noise_trials(new, 0))).claimed < 2


def test_real_latents_are_centred_and_tied_to_their_vocabulary(data, things):
    new, known = halves(read_trials(data / "things_eeg2/trials.npz"))
    vocabulary = data / "things_eeg2/vocabulary.npz"
    pipeline = with_calibration(known, vocabulary=vocabulary)
    plain, centred = (
        things.score(p.denoise(new)) for p in (pipeline.replace(calibration=None), pipeline)
    )
    assert centred.in_keywords > max(55, plain.in_keywords)
    assert not any(record["claim"] for record in pipeline.denoise(noise_trials(new, 0)))

    words = dict(np.load(vocabulary))
    np.savez("same.npz", **words, note="another file")
    assert pipeline.replace(vocabulary="same.npz").denoise(new[:1]) == pipeline.denoise(new[:1])
    np.savez("other.npz", word=words["word"], vector=words["vector"][::-1])
    with pytest.raises(InputError, match="another vocabulary"):
        pipeline.replace(vocabulary="other.npz").denoise(new[:1])


def test_noise_gets_no_claim_where_latents_have_no_main_axes(kinds):
    random, words = np.random.default_rng(0), list(kinds)
    vectors = random.normal(size=(len(words), 256))
    np.savez("words.npz", word=words, vector=vectors)

    def simulated(signal):
        rows = np.arange(300) % len(words)
        latents = signal * vectors[rows] + random.normal(size=(300, 256))
        return [
            {"latent": latent, "true_label": words[at], "item": at}
            for latent, at in zip(latents, rows, strict=True)
        ]

    pipeline = with_calibration(simulated(0.2), vocabulary="words.npz")
    real, noise = (evaluate(pipeline.denoise(simulated(s)), metrics="claims") for s in (0.2, 0))
    assert real.metrics["claimed"] > 30
    assert real.metrics["claim_true"] >= 80
    assert noise.metrics["claimed"] < 2
    weak, noise = (pipeline.denoise(pipeline.pool(simulated(s), "item")) for s in (0.15, 0))
    assert [sum(bool(record["claim"]) for record in run) for run in (weak, noise)] == [20, 0]


def of_few_classes(form, seed, ids=None, count=200):
    """Simulated trials whose evidence takes few values, so that it recurs."""
    random = np.random.default_rng(seed)
    classes = np.array(list("abcdefgh"[: 8 if form == "ranks" else 3]))
    for row, truth in enumerate(random.integers(len(classes), size=count)):
        scores = random.normal(-abs(np.arange(len(classes)) - truth), 0.6)
        order, shares = np.argsort(-scores), np.exp(12 * scores) / np.exp(12 * scores).sum()
        label, votes = classes[order[0]], random.multinomial(10, shares)
        evidence = {
            "label": {"label": label},
            "sure": {"label": label, "label_confidence": np.float32(shares.max())},
            "ranks": {"keywords": classes[order]},
            "votes": {"candidate_names": classes, "candidate_scores": votes / 10},
        }
        yield evidence[form] | {"id": ids and f"{ids}{row}", "true_label": classes[truth]}


@pytest.mark.parametrize("form", ["label", "sure", "ranks", "votes"])
def test_new_trials_with_the_same_evidence_are_not_its_own(cli, kinds, form):
    def seen(trials):
        return sum(record["seen_in_training"] for record in pipeline.denoise(with_ids(trials)))

    for ids, new_ids in ((None, None), ("row", "row"), ("old", "new")):
        known, new = (
            list(map(as_trial, of_few_classes(form, *which))) for which in ((0, ids), (1, new_ids))
        )
        pipeline = with_calibration(known)
        assert seen(new) == 0
        assert (seen(known), seen(known[:1])) == (200, bool(ids))
    assert seen(known + new) == 200
