"""What reaches an encoder: no trigger channel, and no EEG that was prepared in another way."""

from dataclasses import replace

import mne
import numpy as np
import pytest

from synapse.errors import InputError
from synapse.evaluation.controls.noise import noise_trials
from synapse.frontend import load_frontend
from synapse.recordings.channels import is_trigger
from synapse.recordings.formats.headsets import read_headset
from synapse.recordings.signals import Signal
from synapse.trial_files import write_trials
from synapse.trials import Trial

VARIANT = "1-30 Hz, -0.1 to 0.6 s"


def measured(trials):
    return Signal.of(trials[0]).measured_on(trials)


def with_trigger(trials, code=lambda trial: 1 + (trial.true_label == "face")):
    return [
        replace(
            trial,
            eeg=np.vstack([np.full((1, 32), code(trial), "f4"), trial.eeg]),
            extra=trial.extra | {"ch_names": ["STI 014", "A", "B", "C"]},
        )
        for trial in trials
    ]


def test_triggers_are_told_from_electrodes():
    triggers = ["stim", "STI101", "Status", "TRIGGER", "Marker0", "Marker Channel", "EEG.Event_Id"]
    assert all(map(is_trigger, triggers))
    for montage in mne.channels.get_builtin_montages():
        assert not any(map(is_trigger, mne.channels.make_standard_montage(montage).ch_names))


def test_training_on_a_trial_file_leaves_out_its_trigger_and_honours_channels(
    cli, clip, eeg_trials
):
    write_trials(with_trigger(eeg_trials[:48]), "trials.npz")
    train = "train", "trials.npz", "--text-model", clip, "--epochs", 1, "-o"
    assert "Channels taken: A, B, C. Left out: STI 014 (trigger)." in cli(*train, "all").err
    cli(*train, "two", "--channels", "c,B")
    for folder, names in {"all": ["A", "B", "C"], "two": ["C", "B"]}.items():
        frontend = load_frontend(folder)
        assert frontend.signal.ch_names == names
        told, misled = (
            frontend.apply(with_trigger(eeg_trials[72:], lambda _, code=code: code))
            for code in (1, 2)
        )
        np.testing.assert_array_equal([t.latent for t in told], [t.latent for t in misled])
    assert "is a trigger" in cli(*train, "x", "--channels", "STI 014", status=1).err
    write_trials([replace(trial, extra={}) for trial in eeg_trials], "trials.npz")
    assert "needs eeg with ch_names" in cli(*train, "x", "--channels", "A", status=1).err


def test_an_earlier_front_end_that_learnt_from_a_trigger_gets_a_blank(eeg_trials, capsys):
    names = ["STI 014", "A", "B", "C"]
    signal = Signal(4, 32, names, centre=[1.5, 0, 0, 0], scale=[0.7, 10, 10, 10])
    assert "learnt from the trigger channel STI 014" in capsys.readouterr().err
    named = with_trigger(eeg_trials)
    for trials in (named, [replace(trial, extra={}) for trial in named], eeg_trials):
        assert not signal.batch(trials)[:, 0].any()
        np.testing.assert_array_equal(signal.stack(trials)[:, 1:], [t.eeg for t in eeg_trials])


def test_a_trigger_is_left_out_for_a_front_end_without_channel_names(eeg_trials):
    stacked = Signal(3, 32).stack(with_trigger(eeg_trials))
    np.testing.assert_array_equal(stacked, [trial.eeg for trial in eeg_trials])
    with pytest.raises(InputError, match="3 channels x 32 samples besides its triggers"):
        Signal(4, 32).stack(with_trigger(eeg_trials))


def as_raw(recording):
    info = mne.create_info([channel.name for channel in recording.channels[:4]], 256, "eeg")
    samples, codes = zip(
        *((e.sample, e.codes[0]) for e in recording.events["Marker0"]), strict=True
    )
    notes = mne.Annotations(np.array(samples) / 256, 0, codes)
    return mne.io.RawArray(recording.read([0, 1, 2, 3]) * 1e-6, info).set_annotations(notes)


@pytest.fixture(scope="module")
def muse(data):
    """Cuts a real recording as a user's own script would, with no variant."""
    files = sorted((data / "muse_n170").iterdir())
    chosen = {"known": files[0], "later": files[5], "stranger": files[-1]}
    recordings = {name: as_raw(read_headset(file, None, None)) for name, file in chosen.items()}

    def cut(name, low=1, high=30, rate=128, baseline=None, **options):
        raw = recordings[name].copy().filter(low, high, **options).resample(rate)
        events, _ = mne.events_from_annotations(raw, {"1": 1, "2": 2})
        epochs = mne.Epochs(raw, events, None, -13 / 128, 77 / 128 - 1 / rate, baseline)
        about = {"ch_names": raw.ch_names, "sfreq": rate}
        signals = enumerate((epochs.get_data() * 1e6).astype("f4"))
        return [Trial(f"{name}{number}", eeg=eeg, extra=about) for number, eeg in signals]

    return cut


@pytest.fixture(scope="module")
def signals(muse):
    """Filtered training data, as front ends of today and of version 0.1.0 record it."""
    today = measured(muse("known"))
    first = replace(today, start=None, offset=None, power_shares=None)
    return {
        "today": today,
        "today, from recordings": replace(today, variant=VARIANT),
        "first": first,
        "first, from recordings": replace(first, variant=VARIANT),
    }


@pytest.mark.parametrize(
    "how", [{}, {"method": "iir"}, {"rate": 256}, {"baseline": (None, 0)}], ids=str
)
def test_eeg_that_is_alike_passes_without_a_variant_even_trial_by_trial(muse, signals, how):
    trials = muse("later", **how) + muse("stranger", **how)
    for signal in signals.values():
        signal.check(trials)
    for trial in trials:
        signals["today"].check([trial])


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"low": None, "high": None}, "offset of"),
        ({"low": None}, "offset of"),
        ({"high": None}, "of its power lies around"),
        ({"low": None, "high": None, "baseline": (None, 0)}, "of its power lies around"),
        ({"high": 12}, "no power around"),
        ({"low": 8}, "no power around 3 Hz"),
    ],
    ids=str,
)
def test_eeg_that_was_filtered_otherwise_is_refused(muse, signals, how, cause):
    odd = muse("stranger", **how)
    for name, signal in signals.items():
        if name != "first" or cause == "offset of":  # it holds nothing about its band
            for trials in (odd, odd[:1], muse("later") + odd[:64]):
                with pytest.raises(InputError, match=f"not prepared as .*{cause}.*Filter the"):
                    signal.check(trials)


def test_a_front_end_of_unfiltered_eeg_takes_that_and_nothing_else(muse):
    signal = measured(muse("known", None, None))
    for trained in (signal, replace(signal, offset=None, power_shares=None)):
        trained.check(muse("stranger", None, None))
        with pytest.raises(InputError, match="centred on zero"):
            trained.check(muse("later"))


def test_training_refuses_a_mixture(muse):
    with pytest.raises(InputError, match="not prepared as"):
        measured(muse("known") + muse("stranger") + muse("later", None, None))


def test_a_matching_variant_settles_it_and_the_noise_control_needs_none(muse, signals):
    trials = muse("later", high=None)
    signal = signals["today, from recordings"]
    with pytest.raises(InputError, match="give both the same variant"):
        signal.check(trials)
    signal.check([replace(trial, extra=trial.extra | {"variant": VARIANT}) for trial in trials])
    signal.check(noise_trials(muse("later"), seed=0))


def test_times_show_another_window(eeg_trials):
    def starting(seconds):
        about = {"sfreq": 64.0, "times": seconds + np.arange(32) / 64}
        return [replace(trial, extra=about) for trial in eeg_trials]

    signal = measured(starting(-0.1))
    signal.check(starting(-6 / 64))
    with pytest.raises(InputError, match=r"starts 0 s from its event.* start at -0\.1 s"):
        signal.check(starting(0.0))
    with pytest.raises(InputError, match="starts 0 s"):
        replace(signal, start=None, variant=VARIANT).check(starting(0.0))


def test_the_front_end_judges_what_it_encodes(eeg_frontend, eeg_trials):
    frontend = load_frontend(eeg_frontend)
    plain = [replace(trial, extra={}) for trial in eeg_trials[72:]]
    assert [t.label for t in frontend.apply(plain)] == [t.true_label for t in plain]
    with pytest.raises(InputError, match="offset of"):
        frontend.apply([replace(trial, eeg=trial.eeg + 40) for trial in plain])
