"""A session takes messages from a queue, so these need no network. The EEG is simulated."""

import tracemalloc
from pathlib import Path
from queue import SimpleQueue
from threading import Event

import numpy as np
import pytest

from fixtures.streams import EVENTS, LABELS, NAMES, RATE, simulated, write_session
from synapse import InputError, Pipeline
from synapse.live.cutting import StreamCutter
from synapse.live.network import Connected, Marker, Samples
from synapse.live.repeats import Repeats
from synapse.live.session import Session
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings
from synapse.recordings.streams import Stream

BEGUN = 5000.0
TABLE = {code: {"label": label} for code, label in LABELS.items()}


def headset(names=NAMES, unit="microvolts", rate=RATE):
    return Connected(Stream("Headset", "EEG", rate, False, [(name, "", unit) for name in names]))


def packets(eeg, markers, late=0, lost=(), begun=BEGUN, size=12):
    """Markers come `late` samples after their time. Packets that start in `lost` never come."""
    for first in range(0, len(eeg), size):
        rows = np.arange(first, min(first + size, len(eeg)))
        for at in sorted(markers.keys() & set((rows - late).tolist())):
            yield Marker(begun + at / RATE, markers[at])
        if first not in lost:
            yield Samples(eeg[rows], begun + rows / RATE)


def cut(messages, cutter=None):
    cutter = cutter or StreamCutter(RecordingSettings.load(channels=NAMES), {}, TABLE)
    take = {Connected: cutter.connect, Samples: cutter.add_samples, Marker: cutter.add_marker}
    for message in messages:
        take[type(message)](*message)
        yield from cutter.trials()


@pytest.fixture
def pipeline(live_frontend):
    with Pipeline().replace(frontend=live_frontend) as opened:
        yield opened


def decode(pipeline, *messages, settings=None, **options):
    session = Session(pipeline, RecordingSettings.load(**settings or {}), **options)
    return [*(r for message in messages for r in session.take(message)), *session.finish()]


def labels(records):
    return [record["label"] for record in records]


@pytest.mark.parametrize("late", [0, 300])
def test_trials_are_those_of_the_recording(late):
    eeg, markers = simulated(8)
    Path("events.csv").write_text(EVENTS)
    file = Path(write_session("run.csv", eeg, markers))
    offline, _ = read_recordings([file], RecordingSettings.load())
    live = list(cut([headset(), *packets(eeg, markers, late)]))
    assert [trial.true_label for trial in live] == [trial.true_label for trial in offline]
    whole = np.array([trial.eeg for trial in offline])
    assert np.std([trial.eeg for trial in live] - whole) < 0.15 * whole.std()


def test_a_trial_comes_with_the_last_sample_of_its_window():
    sent = []
    messages = (sent.append(m) or m for m in [headset(), *packets(*simulated(1), size=1)])
    trial = next(cut(messages))
    assert sent[-1].stamps[-1] - trial.extra["onset"] == pytest.approx(76 / 128)


def test_stamps_that_jitter_move_no_trial():
    plain, random = [headset(), *packets(*simulated(6))], np.random.default_rng(0)
    shaky = [
        m._replace(stamps=m.stamps + random.uniform(-0.004, 0.004)) if type(m) is Samples else m
        for m in plain
    ]
    np.testing.assert_array_equal([t.eeg for t in cut(shaky)], [t.eeg for t in cut(plain)])


@pytest.mark.parametrize("fault", ["lost packets", "NaN", "a new connection"])
def test_a_break_costs_one_trial_and_disturbs_no_other(fault, capsys):
    eeg, markers = simulated(6)
    eeg[1116:] += 5000  # inside the third trial
    eeg[1080:1116] = np.nan
    messages = list(packets(eeg, markers, lost=() if fault == "NaN" else range(1080, 1116)))
    if fault == "a new connection":
        messages.insert(next(n for n, m in enumerate(messages) if np.max(m[0]) > 5500), headset())
    trials = list(cut([headset(), *messages]))
    assert [trial.extra["onset"] - BEGUN for trial in trials] == [2, 3, 5, 6, 7]
    assert np.abs([trial.eeg for trial in trials]).max() < 50
    assert "touches a break" in capsys.readouterr().err


def test_markers_that_are_no_trial_are_named_and_counted(capsys):
    eeg, markers = simulated(2)
    cutter = StreamCutter(RecordingSettings.load(channels=NAMES), {}, TABLE)
    others = [Marker(BEGUN + 4, "pause"), Marker(1.7e9, "1"), Marker(BEGUN + 5.9, "2")]
    assert len(list(cut([headset(), *packets(eeg, markers), *others], cutter))) == 2
    cutter.finish()
    assert cutter.dropped == {"it is far from the latest EEG": 1, "its EEG never came": 1}
    said = capsys.readouterr().err
    assert "pause, which is not in the event table" in said and "the same clock?" in said


@pytest.mark.parametrize("size", [1, 12])
def test_a_trigger_that_settles_and_a_marker_before_it_are_one_trial(size):
    eeg, markers = simulated(2)
    line = np.zeros(len(eeg))
    for at, code in markers.items():
        line[at + 20 : at + 24] = [1, 3, 3, 3] if code == "2" else 1
    table = {"1": TABLE["1"], "3": TABLE["2"]}
    for sent in ({}, {at: code.replace("2", "3") for at, code in markers.items()}):
        cutter = StreamCutter(RecordingSettings.load(channels=NAMES), {}, table)
        messages = packets(np.column_stack([eeg, line]), sent, size=size)
        trials = cut([headset([*NAMES, "Trigger"]), *messages], cutter)
        assert [trial.true_label for trial in trials] == ["house", "face"]


def test_a_long_session_of_close_trials_does_not_grow():
    cutter = StreamCutter(RecordingSettings.load(channels=NAMES), {}, TABLE)
    minute = simulated(56)
    tracemalloc.start()
    try:
        sizes = []
        for number in range(3):
            messages = packets(*minute, begun=BEGUN + 60 * number, size=128)
            assert len(list(cut([*[headset()] * (number == 0), *messages], cutter))) == 56
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[2] - sizes[1] < minute[0].nbytes / 4


def test_any_stream_of_the_same_channels_gives_the_same_labels(pipeline):
    eeg, markers = simulated(6)
    truth, codes = ["house", "face"] * 3, np.zeros(len(eeg))
    records = decode(pipeline, headset(), *packets(eeg, markers))
    assert labels(records) == [record["true_label"] for record in records] == truth
    assert all(record["label"] in record["caption"] for record in records)
    assert (records[1]["marker"], records[1]["onset"]) == ("2", BEGUN + 3)

    codes[list(markers)] = list(map(int, markers.values()))
    in_volts = np.column_stack([codes, eeg[:, ::-1] * 1e-6])
    for sent in (markers, {}):  # an event in two places is one trial
        stream = headset(["Trigger", "af7", "TP9"], "volts")
        assert labels(decode(pipeline, stream, *packets(in_volts, sent))) == truth
    unnamed = headset(["", ""]), *packets(eeg, markers)
    assert labels(decode(pipeline, *unnamed, channel_names=NAMES)) == truth
    unlisted = headset(), *packets(eeg, dict.fromkeys(markers, "shown"))
    assert decode(pipeline, *unlisted) == []
    assert labels(decode(pipeline, *unlisted, every_marker=True)) == truth


def test_what_cannot_work_is_refused_with_the_way_out(pipeline):
    eeg, markers = simulated(4)
    in_volts = headset(), *packets(eeg * 1e-6, markers)
    for messages, options, cause in [
        ([headset(["", ""])], {}, "lacks the channels TP9, AF7.*--channel-names"),
        ([headset(rate=50)], {}, "too slowly"),
        (in_volts, {}, "probably in volts. If so, give --scale 1e6"),
        ([], {"certainty": 0.9}, "go with --pool-by"),
        ([], {"pool_by": "label"}, "by marker or by stimulus"),
        ([], {"pool_by": "stimulus"}, "names no stimulus"),
        ([], {"pool_by": "marker", "certainty": 95}, "from 0.5 to below 1"),
        ([], {"pool_by": "marker", "certainty": 0}, "from 0.5 to below 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            decode(pipeline, *messages, **options)
    assert len(decode(pipeline, *in_volts, settings={"scale": 1e6})) == 4
    with pytest.raises(InputError, match="needs --frontend"):
        decode(pipeline.replace(frontend=None))
    with pytest.raises(InputError, match="No EEG came within 0 s"):
        list(Session(pipeline, RecordingSettings.load()).follow(SimpleQueue(), Event(), None, 0))


def test_an_electrode_that_slips_later_ends_no_session(pipeline, capfd):
    eeg, markers = simulated(12)
    eeg[5 * RATE - 50 : 11 * RATE] = 800
    records = decode(pipeline, headset(), *packets(eeg, markers))
    assert labels(records[:3] + records[-2:]) == ["house", "face", "house", "house", "face"]
    assert capfd.readouterr().err.count("Every channel of Headset is flat") >= 3


def test_repeats_are_pooled_until_a_claim_and_noise_gets_none(pipeline):
    records = decode(pipeline, headset(), *packets(*simulated(24)), pool_by="marker")
    claimed = [record for record in records if record["claim"]]
    assert {record["true_label"] for record in claimed} == {"house", "face"}
    assert all(r["claim"]["concept"] == r["true_label"] and r["pooled"] > 1 for r in claimed)
    assert min(record["claim"]["probability"] for record in claimed) >= 0.95
    assert sum(record["pooled"] for record in records) == 24

    noise = headset(), *packets(*simulated(24, response=0))
    records = decode(pipeline, *noise, pool_by="marker", max_repeats=5)
    assert [(r["pooled"], r["claim"]) for r in records] == [(5, None)] * 4 + [(2, None)] * 2


@pytest.mark.parametrize("lean", [0, 1.5])
def test_looking_after_every_repeat_seldom_finds_a_claim_in_noise(lean):
    """With a `lean`, the decoder prefers one word whatever was shown."""
    random, found = np.random.default_rng(0), 0
    for _ in range(50):
        repeats, sure = Repeats(["face", "house"]), set()
        for marker in random.choice(["a", "b"], 100):
            face = 1 / (1 + np.exp(-random.normal(lean)))
            repeats.add(marker, {"face": face, "house": 1 - face})
            sure |= {marker} if max(repeats.chances(marker).values()) >= 0.95 else set()
        found += len(sure)
    assert found <= 5  # of 100 pools
