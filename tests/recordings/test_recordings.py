"""Continuous recordings. All but the Muse files are written here, by MNE or as text."""

import json
from pathlib import Path

import mne
import numpy as np
import pytest

from synapse import sample
from synapse.errors import InputError
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings
from synapse.runs import read_run
from synapse.trial_files import read_trials

EVENTS = "code,label,caption\n1,house,A red house.\n2,face,A smiling face.\n"
NAMES = ["TP9", "AF7", "TP10"]
SECONDS = np.arange(2, 22)
CODES = [1, 2] * 10
MUSE_EVENTS = Path(__file__).parents[2] / "examples/face_house_events.csv"


@pytest.fixture(autouse=True)
def _event_table(home):
    Path("events.csv").write_text(EVENTS)


def microvolts(rate=256):
    """TP9 peaks 0.15 s after each event: upwards for a face, downwards for a house."""
    time = np.arange(24 * rate) / rate
    data = np.array([np.sin(2 * np.pi * hertz * time) for hertz in (5.3, 7.3, 11.3)]) * 4
    for second, code in zip(SECONDS, CODES, strict=True):
        data[0] += (60 if code == 2 else -60) * np.exp(-(((time - second - 0.15) / 0.03) ** 2))
    return data


def raw(rate=256, first_samp=0):
    info = mne.create_info(NAMES, rate, "eeg")
    recording = mne.io.RawArray(microvolts(rate) * 1e-6, info, first_samp, verbose=False)
    return recording.set_annotations(
        mne.Annotations(SECONDS, 0, [f"Stimulus/S  {c}" for c in CODES])
    )


def headset(data=None, rate=256, held=1):
    data = microvolts(rate) if data is None else data
    markers = np.zeros(data.shape[1], int)
    for offset in range(held):
        markers[SECONDS * rate + offset] = CODES
    lines = [
        f"{1500000000 + at / rate:.3f},{a:.3f},{b:.3f},{c:.3f},7,{marker}"
        for at, (a, b, c, marker) in enumerate(zip(*data, markers, strict=True))
    ]
    return "\n".join(["timestamps,TP9,AF7,TP10,Right AUX,Marker0", *lines, ""])


def read(path, **settings):
    return read_recordings([Path(path)], RecordingSettings.load(**settings))[0]


def read_text(text, **settings):
    Path("run.csv").write_bytes(text.encode())
    return read("run.csv", **settings)


def assert_right(trials):
    assert [trial.true_label for trial in trials] == ["house", "face"] * 10
    assert trials[1].reference == "A smiling face."
    assert list(trials[0].extra["ch_names"]) == NAMES
    for trial, code in zip(trials, CODES, strict=True):
        wave = trial.eeg[0] * (1 if code == 2 else -1)
        assert trial.eeg.shape == (3, 90)
        assert wave.argmax() / 128 - 0.1 == pytest.approx(0.15, abs=0.012)
        assert 45 < wave.max() < 70


@pytest.mark.parametrize("name", ["a_raw.fif", "a_raw.fif.gz", "a.edf", "a.bdf", "a.vhdr", "a.set"])
def test_what_mne_opens(name, capsys):
    if ".fif" in name:
        raw(first_samp=777).save(name, verbose=False)
    else:
        raw(500).export(name, verbose="ERROR")
    assert_right(read("."))
    assert "Found recordings: kept 20 trials of 3 channels" in capsys.readouterr().err


def test_events_named_by_words():
    recording = raw()
    recording.annotations.rename({"Stimulus/S  1": "Badger", "Stimulus/S  2": "smile"})
    recording.save("a_raw.fif")
    Path("events.csv").write_text(EVENTS.replace("1,", "badger,").replace("2,", "Smile,"))
    assert_right(read("."))


def test_a_fif_file_in_parts_is_one_recording():
    raw(4096).save("a_raw.fif", split_size="2MB", buffer_size_sec=1)
    assert Path("a_raw-1.fif").exists()
    assert_right(read("."))


def test_a_trigger_channel():
    triggers = np.zeros((1, 24 * 256)) + (1 << 20)  # BioSemi's status bits
    triggers[0, SECONDS * 256] += CODES
    info = mne.create_info([*NAMES, "Status"], 256, ["eeg"] * 3 + ["stim"])
    mne.io.RawArray(np.vstack([microvolts() * 1e-6, triggers]), info, 333).save("a_raw.fif")
    assert_right(read("a_raw.fif"))


AS_SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").replace("e,\n", "e.\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Session of 3 May\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,\n", 3),
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "float codes": lambda text: text.replace(",1\n", ",1.0\n").replace("\n1,", "\n01,"),
    "blank for no marker": lambda text: text.replace(",0\n", ",\n"),
}


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_tables_as_people_save_them(save):
    Path("events.csv").write_bytes(save(EVENTS).encode())
    assert_right(read_text(save(headset())))


def test_decimal_commas_that_look_like_thousands():
    assert_right(read_text(AS_SAVED["semicolons"](headset(microvolts() + 200))))


def test_a_held_marker_is_one_event_at_any_rate():
    assert_right(read_text(headset(rate=250, held=20)))


def test_milliseconds_or_no_times():
    header, *lines = headset().splitlines()
    assert_right(read_text("\n".join([header, *(line.replace(".", "", 1) for line in lines)])))
    timeless = "\n".join(line.partition(",")[2] for line in (header, *lines))
    with pytest.raises(InputError, match="--recorded-sfreq"):
        read_text(timeless)
    counted = [f"{number},{line}" for number, line in enumerate(timeless.splitlines())]
    with pytest.raises(InputError, match="--recorded-sfreq"):
        read_text("\n".join(counted).replace("0", "time", 1))
    assert_right(read_text(timeless, recorded_sfreq=256))


def test_nans_gaps_and_flat_channels_are_reported(capsys):
    data = microvolts()
    data[0, 2 * 256 + 50] = np.nan
    data[1] = 3
    lines = headset(data).splitlines()
    del lines[5 * 256 + 60 : 5 * 256 + 160]
    trials = read_text("\n".join(lines))
    assert [int(trial.id[-4:]) for trial in trials] == [1, 2, *range(4, 20)]
    assert all(np.isfinite(trial.eeg).all() and not trial.eeg[1].any() for trial in trials)
    said = capsys.readouterr().err
    assert "18 trials; 1 NaN values in TP9; flat channels: AF7; 3 stretches" in said
    assert "2 dropped" in said


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("code,label\n7,cat\n", r"none of the event table's codes \(7\). It has: 1, 2"),
        ("code,label\n1,cat\n1.0,dog\n", "line 3: the code 1.0 already has another meaning"),
        ("code,label\n1,\n", "line 2: needs a code, and a caption or label"),
        ("code,label\n", "lists no events"),
        ("number,label\n1,cat\n", "needs the column code"),
    ],
)
def test_a_bad_event_table(table, message):
    Path("events.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        read_text(headset())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channels": "TP9,Cz"}, "lacks the channels Cz"),
        ({"high": 200, "sfreq": 512}, "sampled at 256 Hz, too slowly .* 200 Hz"),
        ({"stop": -1}, "start < stop"),
        ({"stop": 100}, "No trials are left"),
        ({"subjects": "4"}, "No trials are left"),
    ],
)
def test_settings_that_cannot_be_met(settings, message):
    with pytest.raises(InputError, match=message):
        read_text(headset(), **settings)


def test_bad_files(cli):
    with pytest.raises(InputError, match=r"line 3: AF7 .*'oops'"):
        read_text("time,AF7,marker\n0,1,1\n0.004,oops,0\n")
    Path("broken.edf").write_text("not an EDF")
    assert (
        "Cannot read broken.edf as a recording: it is damaged"
        in cli("epochs", "broken.edf", "-o", "a.npz", status=1).err
    )
    assert "needs --frontend" in cli("denoise", "--input", "run.csv", status=1).err


def test_like_names_in_two_folders_are_two_recordings_but_a_copy_is_refused():
    for subject, gain in [("sub-01", 1), ("sub-02", 2)]:
        Path(subject).mkdir()
        Path(subject, "run.csv").write_text(headset(microvolts() * gain))
    trials = read(".")
    assert len({trial.id for trial in trials}) == 40
    alone = read("sub-02/run.csv", events="events.csv")
    assert [t.id for t in read(".", subjects="2")] == [t.id for t in alone]
    Path("run.csv").write_text(headset())
    with pytest.raises(InputError, match="copied recording"):
        read(".")


def test_epochs_writes_a_trial_file(cli):
    Path("run.csv").write_text(headset())
    cli("epochs", "run.csv", "-o", "trials.npz")
    assert_right(read_trials("trials.npz"))
    assert "exists" in cli("epochs", "run.csv", "-o", "trials.npz", status=1).err


def test_the_front_end_alone_prepares_another_lab_s_recording(cli, clip):
    Path("run.csv").write_text(headset())
    flags = "--high", 20, "--sfreq", 64, "--stop", 0.4, "--batch-size", 4, "--epochs", 10
    cli("train", "run.csv", "-o", "frontend", "--text-model", clip, *flags)
    Path("events.csv").unlink()
    raw(500).reorder_channels(NAMES[::-1]).save("other_raw.fif")
    cli("ingest", sample.EDGES)
    result = cli("denoise", "--input", "other_raw.fif", "--frontend", "frontend", "--json")
    records = [json.loads(line) for line in result.out.splitlines()]
    assert [record["label"] for record in records] == ["house", "face"] * 10


def test_from_real_muse_recordings_to_captions(cli, clip, data):
    *known, unseen = sorted((data / "muse_n170").glob("subject1*"))
    flags = "--events", MUSE_EVENTS, "--text-model", clip, "--epochs", 12
    assert "held out, by recording" in cli("train", *known, "-o", "muse", *flags).err
    cli("ingest", sample.EDGES)
    cli("index", known[0], "--frontend", "muse")
    cli("decode", unseen, "--frontend", "muse", "-o", "run.jsonl")
    records = read_run("run.jsonl")
    assert len(records) == 199
    assert np.mean([record["label"] == record["true_label"] for record in records]) > 0.58
    assert np.mean([record["true_label"] in record["caption"] for record in records]) > 0.55


SWAPPED = "code,label,caption\n2,house,A red house.\n1,face,A smiling face.\n"


def write_subjects(*tables):
    """A recording for each table, one folder below it. None leaves a subject without a table."""
    for number, table in enumerate(tables, 1):
        Path(f"data/sub-0{number}/eeg").mkdir(parents=True)
        Path(f"data/sub-0{number}/eeg/run.csv").write_text(headset(microvolts() * number))
        if table:
            Path(f"data/sub-0{number}/events.csv").write_text(table)


def first_labels(*paths, preparation=None, **settings):
    paths = list(map(Path, paths))
    trials, _ = read_recordings(paths, RecordingSettings.load(**settings), preparation)
    return [trial.true_label for trial in trials[::20]]


def test_each_recording_takes_the_nearest_table_within_the_named_folder(capsys):
    write_subjects(EVENTS, SWAPPED, None)
    assert first_labels("data/sub-01", "data/sub-02") == ["house", "face"]
    assert f"20 trials; events from {Path('data/sub-02/events.csv')}" in capsys.readouterr().err
    assert first_labels(".") == first_labels(Path.cwd()) == ["house", "face", "house"]
    assert first_labels("data", events="data/sub-02/events.csv") == ["face"] * 3
    assert first_labels("data", subjects="2") == ["face"]
    for paths in (["data"], ["data/sub-01", "data/sub-03"], ["data/sub-02/eeg/run.csv"]):
        with pytest.raises(InputError, match=r"sub-0[23].eeg.run\.csv needs a table"):
            first_labels(*paths)


def test_a_front_end_s_table_is_the_last_resort_and_only_if_codes_keep_their_meaning():
    write_subjects(EVENTS, SWAPPED, None, EVENTS)

    def trained_on(*paths):
        return read_recordings(list(map(Path, paths)), RecordingSettings.load())[1]

    alike, mixed = (
        trained_on("data/sub-01", "data/sub-04"),
        trained_on("data/sub-01", "data/sub-02"),
    )
    assert first_labels("data/sub-02", preparation=alike) == ["face"]
    assert first_labels("data/sub-02", preparation=mixed) == ["face"]
    assert first_labels("data/sub-03", "data/sub-04", preparation=alike) == ["house", "house"]
    assert first_labels("data/sub-03", preparation=mixed, events="events.csv") == ["house"]
    for path, preparation in [("data/sub-03", mixed), ("data", alike)]:
        with pytest.raises(InputError, match=r"sub-03.* meaning varies"):
            first_labels(path, preparation=preparation)


@pytest.mark.parametrize(("name", "kind"), [("Trigger2", "eeg"), ("DIN1", "stim")])
def test_a_trigger_channel_is_never_taken_for_eeg(name, kind):
    recording = raw()
    info = mne.create_info([name], 256, kind)
    recording.add_channels([mne.io.RawArray(np.zeros((1, recording.n_times)), info)])
    recording.save("a_raw.fif")
    assert_right(read("a_raw.fif"))
    with pytest.raises(InputError, match=f"{name} is a trigger channel"):
        read("a_raw.fif", channels=f"TP9,{name}")
