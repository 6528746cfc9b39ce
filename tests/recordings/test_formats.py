"""One simulated session in every format: its breaks, channels, units and events."""

import re
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
from mne_bids import BIDSPath, write_raw_bids
from scipy.io import loadmat, savemat

from fixtures.recordings import (
    CODES,
    EVENTS,
    ONSETS,
    PAUSE,
    RATE,
    assert_sines,
    seconds,
    sines,
    triggers,
    write_table,
    write_xdf,
)
from synapse.errors import InputError
from synapse.recordings import filtering
from synapse.recordings.channels import EEG, Channel, kinds_of
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings

TWO = ["Fz", "Cz"]


@pytest.fixture(autouse=True)
def _quiet_mne(home):
    Path("codes.csv").write_text(EVENTS)
    with mne.use_log_level("ERROR"):
        yield


def read(path, preparation=None, **settings):
    settings = RecordingSettings.load(**{"events": "codes.csv"} | settings)
    return read_recordings([Path(path)], settings, preparation)[0]


def raw(names=TWO, kinds="eeg", paused=False, annotated=True):
    info = mne.create_info(names, RATE, kinds)
    recording = mne.io.RawArray(sines(len(names), paused) * 1e-6, info)
    notes = mne.Annotations(ONSETS / RATE, 0, list(map(str, CODES)))
    return recording.set_annotations(notes if annotated else None)


def saved(recording, name):
    recording.save(name) if ".fif" in name else recording.export(name)
    return name


def table(stamps, paused=False, gain=1, **more):
    eeg = dict(zip(TWO, sines(2, paused) * gain, strict=True))
    return write_table("run.csv", {"time": stamps, **eeg, "marker": triggers(), **more})


@pytest.mark.parametrize(
    ("rate", "low", "high", "new_rate"),
    [
        (256, 1, 30, 128),
        (250, 0.1, 40, 128),
        (1000, 0, 20, 100),
        (100, 8, 45, 256),
        (128, 4, 30, 128),
    ],
)
def test_the_filter_and_the_resampling_are_mne_s(rate, low, high, new_rate):
    signal = np.random.default_rng(0).normal(100, 10, (2, 40 * rate + 7))
    theirs = mne.io.RawArray(signal.copy(), mne.create_info(2, rate, "eeg"))
    theirs.filter(low or None, high).resample(new_rate)
    ours = filtering.filtered(signal, filtering.kernel(rate, low, high))
    ours = filtering.resampled(ours, new_rate / rate)
    np.testing.assert_allclose(ours, theirs.get_data(), atol=1e-9)


def test_a_table_is_read_without_mne_or_scipy():
    script = (
        "import sys; from synapse.cli import main\n"
        "try: main(['epochs', 'run.csv', '--events', 'codes.csv', '-o', 'a.npz'])\n"
        "finally: assert not {'mne', 'scipy', 'torch', 'pandas'} & {*sys.modules}"
    )
    table(seconds())
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "mark", "shift", "length"),
    [
        ("a.set", "boundary", -0.5, 9),
        ("a.set", "-99", 0, 0),
        ("a.edf", "boundary", -1, 0),
        ("a.bdf", "Recording resumed", 1, 0),
        ("a.vhdr", "EDGE boundary", 0, 0),
        ("a_raw.fif", "New Segment/", 0, 0),
        ("a_raw.fif", "DC Correction/", 0, 0),
        ("a_raw.fif", "BAD_ACQ_SKIP", -25, 0.1),
    ],
)
def test_a_marked_pause_costs_one_trial_and_disturbs_no_other(name, mark, shift, length, capsys):
    recording = raw(paused=True)
    recording.annotations.append((PAUSE + shift) / RATE, length, mark)
    assert_sines(read(saved(recording, name)), TWO, paused=True)
    assert "1 dropped" in capsys.readouterr().err


def test_recordings_that_mne_has_joined():
    whole = raw(paused=True)
    halves = whole.copy().crop(0, (PAUSE - 1) / RATE), whole.copy().crop(PAUSE / RATE)
    assert_sines(read(saved(mne.concatenate_raws(list(halves)), "a_raw.fif")), TWO, paused=True)


def test_a_discontinuous_edf_file_keeps_its_events_in_place():
    signals = [
        edfio.EdfSignal(wave, RATE, label=name, physical_dimension="uV")
        for name, wave in zip(TWO, sines(2, paused=True), strict=True)
    ]
    notes = [
        edfio.EdfAnnotation(at / RATE, None, str(c)) for at, c in zip(ONSETS, CODES, strict=True)
    ]
    content = edfio.Edf(signals, data_record_duration=0.1, annotations=notes).to_bytes()

    def later(found):
        return b"+%d" % (int(found[1]) + 50 * (float(found[1] + found[2]) > 10.25)) + found[2]

    content = re.sub(rb"\+(\d\d)((?:\.\d+)?)(?=\x14)", later, content)
    Path("a.edf").write_bytes(content.replace(b"EDF+C", b"EDF+D", 1))
    assert_sines(read("a.edf"), TWO, paused=True)


def test_biosemi_marks_a_pause_in_its_status_channel():
    status = triggers() + 0xFF00 + (1 << 20)
    status[PAUSE : PAUSE + 20] += 1 << 16
    whole = -(1 << 23), (1 << 23) - 1
    signals = [
        edfio.BdfSignal(wave, RATE, label=name, physical_dimension="uV")
        for name, wave in zip(["A1", "B32", "EXG1"], sines(3, paused=True), strict=True)
    ]
    signals.append(edfio.BdfSignal(status, RATE, label="Status", physical_range=whole))
    edfio.Bdf(signals).write("a.bdf")
    assert_sines(read("a.bdf"), ["A1", "B32"], paused=True)


def dates(times):
    return [datetime(2024, 3, 5, 23, 59, 45) + timedelta(seconds=time) for time in times]


@pytest.mark.parametrize("pause", [110, 0.1, -5])
@pytest.mark.parametrize(
    "spell", [np.array, lambda times: times * 1e6, dates], ids=["s", "us", "date"]
)
def test_a_jump_of_the_clock_is_a_break(pause, spell):
    assert_sines(read(table(spell(seconds(pause)), paused=True)), TWO, paused=True)


def test_a_given_rate_does_not_hide_a_jump():
    assert_sines(read(table(seconds(110), paused=True), recorded_sfreq=RATE), TWO, paused=True)


def test_late_stamps_are_no_break():
    in_packets = np.ceil(seconds() * 2 + 0.001) / 2
    stalled = np.where((seconds() > 10.1) & (seconds() < 10.6), 10.6, seconds())
    assert_sines(read(table(stalled)), TWO)
    assert_sines(read(table(in_packets)), TWO)


def test_missing_rows_are_a_break():
    eeg = sines(2, paused=True)
    eeg[:, PAUSE - 25 : PAUSE] = np.nan
    columns = {"time": seconds(), "Fz": eeg[0], "Cz": eeg[1], "marker": triggers()}
    assert_sines(read(write_table("run.csv", columns)), TWO, paused=True)


def test_openbci():
    names = [f"EXG Channel {number}" for number in range(3)]
    counts = (np.arange(24 * RATE) + 40 * (seconds(1) > 11)) % 256
    columns = {"Sample Index": counts, **dict(zip(names, sines(3, True) + 30000, strict=True))}
    columns |= {"Not Used": counts, " Not Used": counts, "Digital Channel 0 (D11)": triggers()}
    columns |= {"Marker Channel": 0 * counts, "Timestamp (Formatted)": dates(seconds())}
    write_table("raw.txt", columns, ["%OpenBCI Raw EXG Data", "%Sample Rate = 250 Hz"])
    with pytest.raises(InputError, match=r"no events: nothing in Marker Channel.*--markers"):
        read("raw.txt")
    assert_sines(read(".", markers="digital channel 0 (d11)"), names, paused=True)


def test_emotiv():
    blank = [""] * (24 * RATE)
    marks = [f"{code:.0f}" if code else "" for code in triggers()]
    columns = {"Timestamp": 1.7e9 + seconds(), "EEG.Counter": np.arange(24 * RATE) % 128}
    columns["EEG.Interpolated"] = 1 * (abs(seconds() - 10.25) < 0.05)
    columns |= dict(zip(["EEG.AF3", "EEG.T7", "CQ.AF3"], sines(3) + 4200, strict=True))
    columns |= {"EEG.RawCq": seconds(), "MarkerIndex": np.cumsum(triggers() > 0)}
    columns |= {"MarkerValueInt": marks, "EEG.MarkerHardware": blank, "POW.AF3.Theta": blank}
    title = "title:one, start timestamp:1700000000.0, sampling rate:eeg_250;mot_64, samples:6000"
    assert_sines(read(write_table("a.csv", columns, [title])), ["AF3", "T7"], paused=True)


def test_unicorn_with_no_times():
    columns = dict(
        zip(["EEG 1", "EEG 2", "Gyroscope X", "Battery Level"], sines(4, True), strict=True)
    )
    columns |= {"Counter": np.round(seconds(3) * RATE), "Validation Indicator": 1 + 0 * seconds()}
    trials = read(write_table("a.csv", columns | {"Trigger": triggers()}))
    assert_sines(trials, ["EEG 1", "EEG 2"], paused=True)


def test_mind_monitor_gives_an_event_a_row_of_its_own():
    lines = ["TimeStamp,Delta_TP9,RAW_TP9,RAW_AF7,AUX_RIGHT,HeadBandOn,Battery,Elements"]
    for at, (date, (tp9, af7)) in enumerate(zip(dates(seconds()), sines(2).T + 800, strict=True)):
        lines += [f"{date},,,,,,,/Marker/{triggers()[at]:.0f}"] * (at in ONSETS)
        lines += [f"{date},,,,,,,/muse/elements/blink"] * (at % 520 == 0)
        lines.append(f"{date},0.5,{tp9},{af7},790,1,80")
    Path("a.csv").write_text("\n".join(lines))
    assert_sines(read("a.csv"), ["TP9", "AF7"])


def test_muselsl_may_leave_its_marker_column_unnamed():
    columns = {"timestamps": seconds(), "TP9": sines(2)[0], "AF7": sines(2)[1]}
    write_table("a.csv", columns | {"Right AUX": seconds(), "": triggers()})
    Path("a.csv").write_text(Path("a.csv").read_text().replace("AUX,", "AUX"))
    assert_sines(read("a.csv"), ["TP9", "AF7"])


def test_a_table_with_no_header():
    np.savetxt("a.csv", sines(4).T, delimiter="\t")
    with pytest.raises(InputError, match="no header row that names its columns"):
        read("a.csv")


def test_xdf():
    jitter = np.random.default_rng(0).uniform(-0.008, 0.008, 24 * RATE)
    channels = [("Fz", "EEG", "volts"), ("Cz", "", "volts"), ("Pz", "EOG", "volts")]
    eeg = "Amp", "EEG", RATE, channels, 50 + seconds(0.5) + jitter, sines(3, True).T * 1e-6
    marks = "Task", "Markers", 0, [], 50 + seconds(0.5)[ONSETS], [[str(code)] for code in CODES]
    motion = "Head", "Accelerometer", 50, [], 50 + np.arange(9) / 50, np.ones((9, 3))
    assert_sines(read(write_xdf("a.xdf", motion, eeg, marks)), TWO, paused=True)
    write_xdf("b.xdf", eeg, ("Other", *eeg[1:]), marks)
    with pytest.raises(InputError, match=r"several EEG streams: Amp \(EEG\), Other"):
        read("b.xdf")
    assert_sines(read("b.xdf", stream="other", markers="Task"), TWO, paused=True)
    with pytest.raises(InputError, match=r"no EEG stream.*Task \(Markers\)"):
        read(write_xdf("c.xdf", marks))


@pytest.mark.parametrize("name", ["a.edf", "a.vhdr", "a.set", "a_raw.fif"])
def test_only_eeg_is_taken_and_the_rest_is_named(name, capsys):
    others = ["VEOG", "EKG", "EMG chin", "GyroX", "Battery"]
    assert_sines(read(saved(raw([*TWO, *others]), name)), TWO)
    assert (
        "Channels taken: Fz, Cz. Left out: VEOG (eye); EKG (heart); EMG chin (muscle); "
        "GyroX (motion); Battery (not EEG)." in capsys.readouterr().err
    )
    assert read(name, channels="Fz,VEOG")[0].eeg.shape == (2, 90)


def test_a_trial_has_one_id_whichever_channels_are_taken():
    ids = [[t.id for t in read(table(seconds()), channels=c)] for c in (None, "Cz", "Cz,Fz")]
    assert ids[0] == ids[1] == ids[2]
    columns = {"time": seconds(), "left": sines(1)[0], "notes": ["fine"] * (24 * RATE)}
    assert_sines(
        read(write_table("a.csv", columns | {"marker": triggers()}), channels="left"), ["left"]
    )


def test_a_stated_type_comes_before_the_name():
    recording = raw(["Fz", "Left ear", "Pz"], ["eeg", "eeg", "eog"])
    assert_sines(read(saved(recording, "a_raw.fif")), ["Fz", "Left ear"])


def test_every_electrode_of_mne_s_montages_is_eeg():
    for montage in ("spherical_1005", "biosemi256", "GSN-HydroCel-129", "easycap-M10", "mgh70"):
        names = [
            *mne.channels.make_standard_montage(montage).ch_names,
            "Fp1-A1",
            "Fc5.",
            "EEG C3-REF",
        ]
        assert set(kinds_of(list(map(Channel, names)))) == {EEG}


def test_a_bad_channel_is_left_out_or_else_blank():
    for name, bads in {"a": ["Pz", "Cz"], "b": ["Pz"]}.items():
        recording = raw([*TWO, "Pz"]).crop(0.1 * (name == "b"))
        recording.info["bads"] = bads
        recording.save(f"{name}_raw.fif")
    trials = read(".")
    assert_sines(trials[10:], TWO)
    assert all(trial.eeg[0].any() and not trial.eeg[1].any() for trial in trials[:10])
    with pytest.raises(InputError, match="Pz is marked bad"):
        read(".", channels="Fz,Pz")


@pytest.mark.parametrize(
    ("gain", "likely"),
    [(1e-6, "in volts"), (1e-3, "in millivolts"), (1e3, "nanovolts"), (1e6, "labelled")],
)
def test_another_unit_is_refused_with_the_scale_that_mends_it(gain, likely):
    with pytest.raises(InputError, match=f"cannot be EEG.*{likely}") as refusal:
        read(table(seconds(), gain=gain))
    scale = re.search(r"--scale (\S+)", str(refusal.value))[1]
    settings = RecordingSettings.load(events="codes.csv", scale=scale)
    trials, preparation = read_recordings([Path("run.csv")], settings)
    assert_sines(trials, TWO)
    assert_sines(read("run.csv", preparation), TWO)
    assert_sines(read(table(seconds()), preparation), TWO)


@pytest.mark.parametrize("name", ["a.edf", "a.vhdr", "a.set", "a_raw.fif"])
@pytest.mark.parametrize(("channel", "flag"), [("Marker", None), ("Pz", "pz")])
def test_markers_in_a_channel_that_is_typed_as_eeg(name, channel, flag):
    recording = raw([*TWO, channel], annotated=False)
    recording[2, :] = triggers() * 1e-6
    assert_sines(read(saved(recording, name), markers=flag), TWO)


def test_a_named_marker_column_is_remembered_and_a_wrong_name_refused():
    columns = {"time": seconds(), "left": sines(2)[0], "right": sines(2)[1], "shown": triggers()}
    settings = RecordingSettings.load(events="codes.csv", markers="shown")
    _, preparation = read_recordings([Path(write_table("a.csv", columns))], settings)
    assert_sines(read("a.csv", preparation), ["left", "right"])
    with pytest.raises(InputError, match=r"no channel, column or stream named show\. It has"):
        read("a.csv", markers="show")


def test_an_event_in_two_places_is_one_trial():
    recording = raw([*TWO, "STI"], ["eeg", "eeg", "stim"])
    recording[2, :] = np.roll(triggers(), 3)
    assert_sines(read(saved(recording, "a_raw.fif")), TWO)


def epochs(tmin=-0.5, tmax=1, names=("1", "2"), recording=None):
    events = np.column_stack([ONSETS, 0 * ONSETS, CODES])
    named = dict(zip(names, (1, 2), strict=True))
    return mne.Epochs(recording or raw(), events, named, tmin, tmax, baseline=None, preload=True)


@pytest.mark.parametrize("name", ["a-epo.fif", "a.set"])
def test_epoched_files(name):
    offset = raw().apply_function(lambda wave: wave + 5e-3)
    assert_sines(read(saved(epochs(recording=offset), name)), TWO)
    saved(epochs(names=("kettle", "bicycle")), f"named{name}")
    assert_sines(read(f"named{name}", events=None), TWO)


def test_an_eeglab_epoch_is_of_the_event_at_time_zero():
    content = loadmat(saved(epochs(), "a.set"))
    responses = content["event"].copy()
    for event in responses.ravel():
        event["type"], event["latency"] = np.array(["2"]), event["latency"] - 50
    content["event"] = np.hstack([responses, content["event"]])
    savemat("a.set", {name: value for name, value in content.items() if name[0] != "_"})
    assert_sines(read("a.set"), TWO)


def test_epochs_that_hold_less_narrow_a_default_and_refuse_a_choice():
    saved(epochs(0, 0.5, recording=raw().filter(4, 20)), "a-epo.fif")
    assert read("a-epo.fif")[0].extra["variant"] == "4-20 Hz, 0 to 0.5 s"
    with pytest.raises(InputError, match=r"already filtered or cut to 4-20 Hz.* --start 0\."):
        read("a-epo.fif", start=-0.1)


def test_what_is_no_recording_gets_its_cause():
    epochs().average().save("a-ave.fif")
    Path(saved(raw(), "a.vhdr")).with_suffix(".eeg").unlink()
    for name in ("b.set", "b.xdf", "b.fif", "b.docx"):
        Path(name).write_text("not a recording")
    causes = {
        "a-ave.fif": "averages",
        "a.vhdr": "missing",
        "b.docx": "no format that SYNAPSE reads",
    }
    for name, cause in (dict.fromkeys(["b.set", "b.xdf", "b.fif"], "damaged") | causes).items():
        with pytest.raises(InputError, match=cause):
            read(name)


def write_bids(subject, run, task="look"):
    recording = raw([*TWO, "Pz", "Oz"], ["eeg", "eeg", "eog", "eeg"], paused=True)
    recording.apply_function(lambda wave: wave + 1e-5 * (subject + 2 * run))
    recording.annotations.rename({"1": "kettle", "2": "bicycle"})
    recording.annotations.append(PAUSE / RATE, 0, "boundary")
    recording.info["bads"] = ["Oz"]
    path = BIDSPath(f"0{subject}", "a", task, run=run, root="bids", datatype="eeg")
    ids = {"kettle": 1, "bicycle": 2, "boundary": 3}
    write_raw_bids(recording, path, event_id=ids, allow_preload=True, format="EEGLAB")
    return path.copy().update(suffix="events", extension=".tsv").fpath


def test_a_bids_folder_works_as_it_is():
    for subject, run in [(1, 1), (1, 2), (2, 1)]:
        write_bids(subject, run)
    write_bids(2, 2, "rest").write_text("onset\tduration\n")
    shutil.copytree("bids/sub-01", "bids/derivatives/clean/sub-01")
    trials = read("bids", events=None)
    about = [(t.subject, t.extra["session"], int(t.extra["run"])) for t in trials[::9]]
    assert about == [("01", "a", 1), ("01", "a", 2), ("02", "a", 1)]
    assert_sines(trials[:9], TWO, paused=True)
    assert_sines(read("bids", subjects="1", runs="2"), TWO, paused=True)  # by `value`
    Path("codes.csv").write_text("code,label\n1,house\n2,face\n")
    with pytest.raises(InputError, match="none of the event table's codes"):
        read("bids", tasks="rest")


def test_bids_events_may_be_inherited_and_name_only_their_stimulus():
    write_bids(1, 1).unlink()
    files = ["things/kettle.png", "things/bicycle.png"] * 5
    rows = [f"{at / RATE}\tn/a\tn/a\t{file}" for at, file in zip(ONSETS, files, strict=True)]
    head = "onset\tduration\ttrial_type\tstim_file"
    Path("bids/task-look_events.tsv").write_text("\n".join([head, "3\t0\tresponse\tn/a", *rows]))
    trials = read("bids", events=None)  # the pause is now in the recording alone
    assert_sines(trials, TWO, paused=True)
    assert trials[0].stimulus == "things/kettle"


def test_a_recording_with_no_events_is_passed_over_in_a_folder(capsys):
    saved(raw(annotated=False), "a.edf")
    assert_sines(read(saved(raw(), "b.edf") and "."), TWO)
    assert "Skipped: a.edf has no events" in capsys.readouterr().err


def plain(paused=False, **more):
    return write_table("a.csv", dict(zip(TWO, sines(2, paused), strict=True)) | more)


@pytest.mark.parametrize("name", ["t", "timestamp_us", "Time:250Hz", "sample", "Counter"])
def test_a_jump_shows_under_any_usual_name(name):
    counts = np.round(seconds(5) * RATE) % (1000 if name == "Counter" else np.inf)
    assert_sines(
        read(plain(True, **{name: counts}, marker=triggers()), recorded_sfreq=RATE), TWO, True
    )


def test_a_jump_in_the_second_clock():
    path = plain(True, time=seconds(), timestamp=1.7e9 + seconds(5), marker=triggers())
    assert_sines(read(path), TWO, paused=True)


def test_a_pause_that_is_filled_with_zeros():
    recording = raw(paused=True)
    recording[:, PAUSE : PAUSE + 50] = 0
    assert_sines(read(saved(recording, "a.edf")), TWO, paused=True)


def test_each_channel_of_an_edf_file_has_its_own_rate_and_filter():
    signals = [
        edfio.EdfSignal(wave, RATE, label=name, physical_dimension="uV", prefiltering="HP:0.3Hz")
        for name, wave in zip(TWO, sines(2, paused=True), strict=True)
    ]
    signals += [
        edfio.EdfSignal(sines(1)[0], RATE, label="EMG", prefiltering="HP:10Hz"),
        edfio.EdfSignal(triggers()[::5], RATE / 5, label="Marker"),
        edfio.EdfSignal(np.round(seconds(0.3) * RATE) % 128, RATE, label="COUNTER"),
    ]
    edfio.Edf(signals).write("a.edf")
    trials = read("a.edf")
    assert_sines(trials, TWO, paused=True)
    assert trials[0].extra["variant"].startswith("1-30 Hz")


def amplifier(rows, rate=RATE):
    return "Amp", "EEG", rate, [(n, "", "") for n in TWO], seconds(9)[rows], sines(2, True).T[rows]


def task(name, times, codes):
    return name, "Markers", 0, [], times, [[str(code)] for code in codes]


def test_xdf_streams_that_were_started_again(capsys):
    times = seconds(9)[ONSETS]
    first = task("Task", [-9, -8, *times[:5], 12, 14], [1, 2, *CODES[:5], 2, 1])
    parts = amplifier(slice(PAUSE), 0), amplifier(slice(PAUSE, None), 0)
    path = write_xdf("a.xdf", *parts, first, task("Task again", times[5:], CODES[5:]))
    assert_sines(read(path), TWO, paused=True)
    assert "5 dropped" in capsys.readouterr().err


def test_two_sources_that_disagree_are_refused():
    times = seconds(9)[ONSETS]
    streams = task("Keys", times + 0.5, CODES), task("Task", times, CODES)
    path = write_xdf("a.xdf", amplifier(slice(None)), *streams)
    with pytest.raises(InputError, match="code 1 in both Keys and Task, at different times"):
        read(path)
    assert_sines(read(path, markers="Task"), TWO, paused=True)


def wired(*lines):
    names = [f"DIN{number + 1}" for number in range(len(lines))]
    recording = raw([*TWO, *names], ["eeg"] * 2 + ["stim"] * len(lines), annotated=False)
    recording[2:, :] = np.array(lines, float)
    return recording


@pytest.mark.parametrize(
    "pulse",
    [[1, 3, 3, 3], [3, 3, 3, 1], [3, 3, 131, 131, 3, 3], [-3], [100_003]],
    ids=["rising", "falling", "with a button", "negative", "large"],
)
def test_a_pulse_on_a_trigger_line_is_one_event(pulse):
    code = max(set(pulse) - {131})
    Path("codes.csv").write_text(f"code,label\n1,kettle\n{code},bicycle\n")
    line = (triggers() == 1) + np.convolve(triggers() == 2, pulse)[: 24 * RATE]
    assert_sines(read(saved(wired(line), "a_raw.fif")), TWO)


def test_a_line_for_each_kind_of_event():
    saved(wired(triggers() == 1, triggers() == 2), "a_raw.fif")
    with pytest.raises(InputError, match="give its name as the table's code"):
        read("a_raw.fif")
    Path("codes.csv").write_text("code,label\nDIN1,kettle\nDIN2,bicycle\n")
    assert_sines(read("a_raw.fif"), TWO)


def test_a_later_trigger_within_an_epoch_is_no_trial():
    Path("codes.csv").write_text(EVENTS + "9,response\n")
    recording = wired(triggers() + 9 * (np.roll(triggers(), -50) > 0))
    assert_sines(read(saved(epochs(recording=recording), "a-epo.fif")), TWO)


def test_names_that_rule_out_eeg():
    names = ["LeftEOG", "BipECG", "EyeL", "SkinTemp", "Pitch", "Label", "Trigger_In", "EventType"]
    assert EEG not in kinds_of([Channel(name, EEG) for name in names])


@pytest.mark.parametrize(
    ("head", "cells", "events"),
    [
        ("trial_type\tvalue", ["stimulus\tkettle", "stimulus\tbicycle", "n/a\tn/a"], None),
        ("trial_type\tvalue", ["1\t2", "2\t3", "0\t1"], "codes.csv"),
        ("trial_type\tstim_file", ["kettle\tedge.png", "bicycle\tbad_1.png", "key\tNaN"], None),
    ],
    ids=["named by value", "serial values", "pictures named like marks"],
)
def test_bids_columns(head, cells, events):
    rows = [f"{at / RATE}\t{cells[code - 1]}" for at, code in zip(ONSETS, CODES, strict=True)]
    write_bids(1, 1).write_text("\n".join([f"onset\t{head}", f"3\t{cells[2]}", *rows]))
    assert_sines(read("bids", events=events), TWO, paused=True)


@pytest.mark.parametrize("name", ["a_events.csv", "Events.CSV", "events.tsv"])
def test_a_folder_as_a_lab_keeps_it(name):
    Path("data/one").mkdir(parents=True)
    Path("data/events.csv").write_text("code,label\n2,kettle\n1,bicycle\n")
    Path("data/one", name).write_text(EVENTS)
    Path("data/one/a_events.tsv").write_text("onset\tcode\tlabel\n2\t1\tother\n")
    Path("data/one/behaviour.csv").write_text("trial,event,rt\n1,1,0.5\n2,2,0.6\n")
    epochs().average().save("data/one/a-ave.fif")
    saved(raw(), "data/one/a.vhdr")
    assert_sines(read("data", events=None), TWO)
    with pytest.raises(InputError, match=r"is a part of data/one/a\.vhdr"):
        read("data/one/a.eeg")


def test_events_may_be_in_a_column_named_label():
    plain(time=seconds(), label=triggers())
    assert_sines(read(".", markers="label"), TWO)


def test_real_files(data, capsys):
    files = data / "device_files"
    [trial] = read(files / "tiny_bids", events=None)
    assert (trial.true_label, trial.subject, trial.eeg.shape) == ("show_stimulus", "01", (63, 90))
    assert "PO10 (marked bad); ECG (heart); HEOG, VEOG (eye)" in capsys.readouterr().err
    Path("codes.csv").write_text("code,label\nTest,a\nBlah,b\n")
    assert len(read(files / "xdf/clock_resets.xdf")) == 47
    for name, cause in {"openbci": "nothing in Marker Channel", "mindmonitor": "Constant"}.items():
        with pytest.raises(InputError, match=cause):
            read(files / name)
