"""A headset's table: a row for each sample, in microvolts, with times and markers."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from synapse.errors import InputError
from synapse.recordings import clock
from synapse.recordings.channels import TRIGGER, Channel, is_electrode, plain_name
from synapse.recordings.events import event_code
from synapse.recordings.formats import headers
from synapse.recordings.formats.devices import Device, device_of
from synapse.recordings.recording import Recording
from synapse_common.tables import NoHeaderError, number_column, open_bytes, read_table

_NO_VALUE = ["nan", "NaN", "NA", "n/a"]
_TIME_OF_DAY = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)"
_DAY = 86_400


def read_headset(path: Path, sfreq: float | None, markers: str | None) -> Recording:
    """`sfreq` takes the place of the rate that the times give. `markers` names a further column."""
    table = _read(path, markers)
    names = [name for name in table.columns if name != "line"]
    device, times = device_of(names) or Device(()), headers.time_columns(names)
    time = times[0] if times else None
    marked = headers.marker_columns(names, markers) or [n for n in names if n == headers.UNNAMED]
    columns = [name for name in names if name not in (*times, headers.UNNAMED)]

    # Mind Monitor gives each event a row of its own, which is no sample.
    signals = [name for name in columns if is_electrode(plain_name(name))] or columns
    is_blank = pl.all_horizontal(pl.col(_exactly(n)).is_null() for n in {*signals} - {*marked})
    is_sample = np.ones(table.height, bool)
    if marked and {*signals} - {*marked}:
        has_event = np.any([_has_event(table[name]) for name in marked], axis=0)
        is_sample = ~(table.select(is_blank).to_series().to_numpy() & has_event)
    samples = table.filter(is_sample)
    if samples.height < 2 or not columns:
        raise InputError(f"{path} holds no EEG: it has {samples.height} rows of samples.")

    # Alone, 34,668 could be in thousands. A comma in the times settles that it is not.
    decimal_commas = time and table[time].str.contains(",", literal=True).any()

    def numbers(column: str) -> np.ndarray:
        cells = samples[column].replace(_NO_VALUE, None)
        if decimal_commas:
            cells = cells.str.replace(",", ".", literal=True)
        return number_column(samples.with_columns(cells), column, path).to_numpy()

    def stamps_in(column: str) -> tuple[np.ndarray, bool]:
        are_dates = bool(samples[column].str.contains(_TIME_OF_DAY).any())
        return _seconds_of(samples[column]) if are_dates else numbers(column), are_dates

    stamps, in_seconds = stamps_in(time) if time else (np.zeros(2), False)
    step = clock.usual_step(stamps)
    rate = partial(
        _rate, in_seconds=in_seconds, stated=_stated_rate(path) or device.sfreq, path=path
    )
    breaks = clock.jumps(stamps, step, sfreq or rate(step)) if step > 0 else []
    sfreq = sfreq or rate(clock.exact_step(stamps, breaks) if step > 0 and step != 1 else step)
    recording = Recording(
        str(path),
        sfreq,
        [Channel(plain_name(name), TRIGGER * (name in marked)) for name in columns],
        lambda rows: np.array([numbers(columns[row]) for row in rows]),
        breaks=breaks,
        hint=device.hint,
    )
    for name in times[1:]:  # the first may only count the rows
        with suppress(InputError):
            stamps, _ = stamps_in(name)
            if (step := clock.usual_step(stamps)) > 0:
                recording.breaks += clock.jumps(stamps, step, sfreq)
    for name, value in device.valid:
        if name in names:
            runs = clock.runs_of(abs(numbers(name) - value) > 0).tolist()
            recording.gaps += [(a, b) for a, b in runs if b - a > clock.LEAST_PAUSE * sfreq]
    for name in marked:
        recording.annotate(plain_name(name), _notes(table[name], is_sample))
    return recording


def _read(path: Path, markers: str | None) -> pl.DataFrame:
    try:
        table = read_table(path, headers.known_columns(markers), "line", headers.own_names)
    except NoHeaderError:
        raise InputError(
            f"{path} has no header row that names its columns, so nothing tells EEG from the rest. "
            "Add one, such as time,Fz,Cz,marker. BrainFlow and some recorders leave it out."
        ) from None
    is_unused = headers.UNNAMED in table.columns and table[headers.UNNAMED].is_null().all()
    return table.drop(headers.UNNAMED) if is_unused else table


def _exactly(name: str) -> str:
    """Polars would read a name such as ``^a.*$`` as a pattern."""
    return f"^{pl.escape_regex(name)}$"


def _has_event(cells: pl.Series) -> np.ndarray:
    texts = cells.drop_nulls().unique().to_list()
    events = [text for text in texts if text not in _NO_VALUE and event_code(text) != "0"]
    return cells.is_in(events).fill_null(False).to_numpy()


def _notes(cells: pl.Series, is_sample: np.ndarray) -> list[tuple[float, float, str]]:
    """A marker that is held over several samples is one event."""
    is_new = cells.ne_missing(cells.shift()).to_numpy() | ~is_sample
    rows = np.flatnonzero(is_new & _has_event(cells))
    places = (np.cumsum(is_sample) - is_sample)[rows].tolist()
    return [(at, 0, text) for at, text in zip(places, cells.gather(rows), strict=True)]


def _seconds_of(times: pl.Series) -> np.ndarray:
    """From the time of day in each, since dates are spelt in too many ways."""
    parts = times.str.replace(",", ".").str.extract_groups(_TIME_OF_DAY).struct.unnest()
    seconds = parts.cast(pl.Float64).to_numpy() @ np.array([3600, 60, 1])
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=_DAY)
    return np.asarray(seconds)


def _stated_rate(path: Path) -> float | None:
    """From a line above the header, as OpenBCI and Emotiv write."""
    with open_bytes(path) as stream:
        found = re.search(rb"(?i)sampl(?:e|ing) rate ?[=:] ?(?:eeg_)?(\d+)", stream.read(2048))
    return float(found[1]) if found else None


def _rate(step: float, in_seconds: bool, stated: float | None, path: Path) -> float:
    """From the `step` of the times, which are in seconds, milliseconds or finer units."""
    if step > 0 and in_seconds:
        return clock.rate_of(step) if step < 0.5 else round(1 / step, 2)
    if step > 0 and step != 1:  # steps of 1 may be milliseconds or a count of samples
        for seconds in step / 1000.0 ** np.arange(4):
            if 5e-5 < seconds <= 0.05:
                return clock.rate_of(seconds, stated or 0)
    if stated:
        return stated
    raise InputError(
        f"{path} has no times, in seconds or milliseconds, that settle its sampling rate. "
        "Give the rate with --recorded-sfreq or SYNAPSE_RECORDED_SFREQ."
    )
