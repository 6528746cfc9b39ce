"""A headset's CSV file: a row for each sample, with a time column and a marker column."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from synapse.errors import InputError
from synapse.recordings.events import event_code
from synapse_common.tables import name_key, number_column, open_bytes, read_table, table_rows

if TYPE_CHECKING:
    import mne
    import numpy as np

MARKERS = ("marker", "marker0", "markers", "marker_value_int", "trigger", "stim", "event")
TIMES = ("timestamps", "timestamp", "time")
_TRIAL_COLUMNS = ["keywords", "latent", "eeg", "label", "reference", "caption"]
_TRIAL_COLUMNS += ["latent_0", "latent_1", "keyword_0", "keyword_1"]
_USUAL_RATES = (100, 125, 128, 200, 220, 250, 256, 300, 500, 512, 1000, 1024, 2000, 2048)
_LONGEST_STEP_SECONDS = 0.25  # headsets stamp samples in packets, so shorter steps are jitter


def is_headset_table(path: Path) -> bool:
    """Whether a table has a marker column, and none that a trial file or event table has."""
    with open_bytes(path) as stream:
        try:
            names, _ = table_rows(stream, path, [*MARKERS, *TIMES, *_TRIAL_COLUMNS])
        except InputError:
            return False
    return bool(set(names) & set(MARKERS)) and not set(names) & set(_TRIAL_COLUMNS)


def read_headset(path: Path, sfreq: float | None, channels: Sequence[str]) -> "mne.io.BaseRaw":
    """The recording, with its markers as annotations. Values are taken to be in microvolts."""
    import mne
    import numpy as np

    table = read_table(path, [*MARKERS, *TIMES], "line")
    marker, time = (
        next((n for n in names if n in table.columns), None) for names in (MARKERS, TIMES)
    )
    if marker is None:
        raise InputError(f"{path} has no marker column. Name it one of: {', '.join(MARKERS)}.")
    columns = [name for name in table.columns if name not in (*MARKERS, *TIMES, "line")]
    names = {name: re.sub(r"(?i)^(eeg|raw)[._ ](?=[a-z])", "", name) for name in columns}
    wanted = set(map(name_key, channels)) or _electrodes()
    names = {column: name for column, name in names.items() if name_key(name) in wanted} or names
    if table.height < 2 or not names:
        raise InputError(
            f"{path} holds no EEG: it has {table.height} rows and {len(names)} channels."
        )

    # Alone, 34,668 could be in thousands. A comma in the times settles that it is not.
    decimal_commas = time and table[time].str.contains(",", literal=True).any()

    def numbers(column: str) -> np.ndarray:
        cells = table[column].replace(["nan", "NaN", "NA"], None)
        if decimal_commas:
            cells = cells.str.replace(",", ".", literal=True)
        return number_column(table.with_columns(cells), column, path).to_numpy()

    seconds = None
    if sfreq is None:
        sfreq, seconds = _clock(numbers(time) if time else np.zeros(2), path)
    info = mne.create_info(list(names.values()), sfreq, "eeg")
    raw = mne.io.RawArray(np.array([numbers(column) for column in names]) * 1e-6, info)

    # A marker that is held over several samples is one event.
    runs = table[marker].fill_null("0").rle().struct.unnest()
    onsets = (runs["len"].cum_sum() - runs["len"]).to_numpy() / sfreq
    codes = np.array([event_code(value) for value in runs["value"]])
    marked = ~np.isin(codes, ["0", "nan"])
    raw.annotations.append(onsets[marked], np.zeros(marked.sum()), codes[marked])
    if seconds is not None:
        gaps = np.flatnonzero(abs(np.diff(seconds)) > _LONGEST_STEP_SECONDS) / sfreq
        raw.annotations.append(gaps, np.full(len(gaps), 1 / sfreq), np.full(len(gaps), "BAD_gap"))
    return raw


def _clock(stamps: "np.ndarray", path: Path) -> tuple[float, "np.ndarray"]:
    """The sampling rate and each sample's time, from stamps in seconds or milliseconds."""
    import numpy as np

    lag = min(512, len(stamps) // 2)  # long enough to even out jitter, short enough to skip gaps
    step = float(np.nanmedian(stamps[lag:] - stamps[:-lag])) / lag
    if step > 0.05 and step != 1:  # steps of 1 may be milliseconds or a count of samples
        step, stamps = step / 1000, stamps / 1000
    if not 1e-5 < step <= 0.05:
        raise InputError(
            f"{path} has no times, in seconds or milliseconds, that settle its sampling rate. "
            "Give the rate with --recorded-sfreq or SYNAPSE_RECORDED_SFREQ."
        )
    usual = min(_USUAL_RATES, key=lambda rate: abs(rate * step - 1))
    return usual if abs(usual * step - 1) < 0.01 else round(1 / step), stamps


@cache
def _electrodes() -> set[str]:
    import mne

    return set(map(name_key, mne.channels.make_standard_montage("standard_1005").ch_names))
