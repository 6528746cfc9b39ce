"""MNE's objects go straight into training, the pipeline and the chain. The EEG is simulated."""

import asyncio
from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest

from synapse import InputError, Pipeline, caption_chain
from synapse.frontend import load_frontend
from synapse.frontend.train import train_frontend
from synapse.recordings.notebook import cut_trials
from synapse.trial_files import read_trials, write_trials

LABELS = ["house", "face"] * 20


@pytest.fixture(autouse=True)
def _quiet_mne():
    with mne.use_log_level("ERROR"):
        yield


def raw(seed=0, rate=256, names=("house", "face")):
    """Unfiltered: with an offset, mains hum and an eye channel."""
    time = np.arange(44 * rate) / rate
    data = np.random.default_rng(seed).normal(800, 8, (3, len(time)))
    data += 50 * np.sin(2 * np.pi * 50.3 * time)
    for second, label in enumerate(LABELS, 2):
        data[0] += (30 if label == "face" else -30) * np.exp(
            -(((time - second - 0.17) / 0.03) ** 2)
        )
    recording = mne.io.RawArray(data * 1e-6, mne.create_info(["TP9", "Cz", "VEOG"], rate, "eeg"))
    return recording.set_annotations(mne.Annotations(range(2, 42), 0, list(names) * 20))


def epochs(recording, tmin=-0.1, tmax=0.6, **options):
    return mne.Epochs(recording, tmin=tmin, tmax=tmax, **options)


def labels(trials):
    return [trial.label for trial in trials]


@pytest.fixture
def trained():
    train_frontend(raw(), "frontend")
    return load_frontend("frontend")


def test_raw_and_epochs_are_prepared_as_the_training_data_was(trained):
    assert trained.signal.ch_names == ["TP9", "Cz"]
    other = raw(1, 512).reorder_channels(["VEOG", "Cz", "TP9"])
    before = other.get_data()
    whole = np.array([trial.eeg for trial in trained.apply(other)])
    filtered = other.copy().filter(1, 30)
    for given, error in [
        (epochs(other), 0.25),
        (epochs(other, -1.9, 1.9, baseline=None), 0.01),
        (epochs(filtered, baseline=None), 0.05),
    ]:
        decoded = trained.apply(given)
        assert labels(decoded) == [trial.true_label for trial in decoded] == LABELS
        assert np.std([trial.eeg for trial in decoded] - whole) < error * whole.std()
    np.testing.assert_array_equal(other.get_data(), before)


def test_what_has_lost_too_much_is_refused(trained):
    for given, cause in [
        (raw().filter(8, 30), "already filtered or cut to 8-30 Hz.* front end takes 1-30 Hz"),
        (
            raw().apply_function(lambda wave: mne.filter.filter_data(wave, 256, 8, 30)),
            "seems to have been filtered before",
        ),
        (epochs(raw(), 0, baseline=None), "cut to 1-30 Hz, 0 to 0.6 s"),
        (raw().apply_function(lambda wave: wave * 1e6), "microvolts that are labelled as volts"),
        (raw().pick("Cz"), "lacks the channels TP9"),
        (raw().set_annotations(None), "has no events"),
        (epochs(raw()).average(), "Epochs or Raw, not Evoked"),
    ]:
        with pytest.raises(InputError, match=cause):
            trained.apply(given)


def test_an_array_or_a_path_is_told_what_to_become(trained):
    for given in (epochs(raw()).get_data(), "run_raw.fif"):
        for call in (trained.apply, lambda data: train_frontend(data, "other")):
            with pytest.raises(InputError, match=r"Give MNE's Raw or Epochs.*EpochsArray"):
                call(given)


def test_the_pipeline_and_the_chain(sample, trained, home):
    cut = epochs(raw(1))
    with Pipeline() as plain:
        with pytest.raises(InputError, match="needs a front end"):
            plain.decode(cut)
        pipeline = plain.replace(frontend="frontend")
        pipeline.index.add(pipeline.encode(raw()), replace=True)
        records = pipeline.decode(cut)
        assert [record["label"] for record in records] == LABELS
        captions = [record["caption"] for record in records]
        chain = caption_chain(pipeline=pipeline)
        assert chain.batch(cut) == asyncio.run(chain.abatch(cut)) == captions
        assert caption_chain(pipeline=plain).batch(cut, frontend="frontend") == captions
        assert chain.invoke(cut[1]) == captions[1] != captions[0]
        with pytest.raises(InputError, match=r"holds 40 trials.*chain.batch"):
            chain.invoke(cut)


def test_numbered_events_need_names_to_train_on_but_not_to_decode(trained):
    numbered = raw(1, names=("1", "2"))
    with pytest.raises(InputError, match="what its numbered events showed"):
        train_frontend(numbered, "other")
    decoded = trained.apply(epochs(numbered))
    assert labels(decoded) == LABELS and decoded[0].true_label is None
    trials, preparation = cut_trials(numbered, events={1: "house", 2: "face"}, high=20)
    train_frontend(trials, "other", preparation=preparation)
    assert labels(load_frontend("other").apply(raw(2, names=("1", "2")))) == LABELS
    # MNE numbers these alphabetically, the other way round.
    assert [t.true_label for t in load_frontend("other").apply(epochs(raw(2)))] == LABELS
    with pytest.raises(InputError, match="The event house needs a label"):
        cut_trials(numbered, events={"house": 1})


def test_mne_s_own_numbers_are_not_taken_for_the_table_s_codes():
    trials, preparation = cut_trials(raw(names="12"), events={1: "house", 2: "face"})
    train_frontend(trials, "frontend", preparation=preparation)
    frontend = load_frontend("frontend")

    def truth(given):
        return [trial.true_label for trial in frontend.apply(given)]

    assert truth(epochs(raw(1, names=("house/left", "face/left")))) == LABELS
    assert truth(epochs(raw(1, names=("houses", "faces")))) == ["houses", "faces"] * 20
    cut = epochs(raw(1), preload=True)
    assert set(truth(mne.EpochsArray(cut.get_data(), cut.info, tmin=cut.tmin))) == {None}
    with pytest.raises(InputError, match="For an array of events"):
        cut_trials(raw(), events=cut.events)


def test_a_training_trial_is_known_in_epochs_and_in_a_cropped_copy(trained):
    for copy in (epochs(raw()), raw().crop(10.301)):
        assert all(trial.seen_in_training for trial in trained.apply(copy))
    assert not any(trial.seen_in_training for trial in trained.apply(raw(1)))
    write_trials(cut_trials(epochs(raw()))[0], "cut.npz")
    assert all(trial.seen_in_training for trial in trained.apply(read_trials("cut.npz")))


def test_training_on_epochs_takes_their_metadata_and_band():
    captions = pd.DataFrame({"Caption": [f"A red {label}." for label in LABELS]})
    train_frontend([epochs(raw(n).filter(2, 20), metadata=captions) for n in (0, 1)], "frontend")
    frontend = load_frontend("frontend")
    assert frontend.signal.variant == "2-20 Hz, -0.1 to 0.6 s"
    assert "red" in frontend.vocabulary.words
    assert labels(frontend.apply(raw(2))) == LABELS


def test_a_front_end_from_trials_knows_its_filter_by_their_variant_or_else_judges():
    trials, _ = cut_trials(raw(), high=20)
    train_frontend(trials, "described")
    assert labels(load_frontend("described").apply(raw(1))) == LABELS
    about = {"ch_names": ["TP9", "Cz"], "sfreq": 128.0}
    train_frontend([replace(trial, extra=about) for trial in trials], "bare")
    bare, window = load_frontend("bare"), (-13 / 128, 76 / 128)
    alike = epochs(raw(1).filter(1, 20).resample(128), *window, baseline=None)
    assert labels(bare.apply(alike)) == LABELS
    with pytest.raises(InputError, match="not prepared as"):
        bare.apply(epochs(raw(1, 128), *window))
    with pytest.raises(InputError, match="do not say how they were filtered"):
        bare.apply(raw(1))


def test_a_trial_file_s_other_channels_are_left_out_unless_they_are_asked_for():
    trials, _ = cut_trials(raw(), channels="TP9,VEOG")
    train_frontend(trials, "asked")
    assert load_frontend("asked").signal.ch_names == ["TP9", "VEOG"]
    train_frontend([replace(t, extra={"ch_names": ["TP9", "VEOG"]}) for t in trials], "plain")
    assert load_frontend("plain").signal.ch_names == ["TP9"]
