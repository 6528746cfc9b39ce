"""EDF+D and BDF+D, whose records need not follow one another. MNE reads them as if they did."""

import re
from pathlib import Path

import numpy as np

from synapse.recordings.formats.mne_objects import ANNOTATIONS
from synapse.recordings.recording import Recording

_NOTE = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\x00]*)\x00")


def apply_record_times(recording: Recording, path: Path) -> None:
    """Add the breaks between records, and move each annotation to its place in the samples."""
    with path.open("rb") as file:
        head = file.read(256)
        if head[195:197] != b"+D":
            return
        count, duration = int(head[252:256]), float(head[244:252])
        signals = file.read(256 * count)
    width = 3 if head[0] == 255 else 2
    sizes = [width * int(signals[216 * count + 8 * n :][:8]) for n in range(count)]
    is_note = [b"DF Annotations" in signals[16 * n :][:16] for n in range(count)]
    body = np.memmap(path, np.uint8, "r", 256 * (count + 1))
    records = body[: len(body) // sum(sizes) * sum(sizes)].reshape(-1, sum(sizes))
    notes = [_NOTE.findall(row.tobytes()) for row in records[:, np.repeat(is_note, sizes)]]

    starts = np.array([float(found[0][0]) for found in notes])  # each record first gives its own
    sfreq = recording.sfreq
    paused = np.flatnonzero(abs(np.diff(starts) - duration) > 0.5 / sfreq) + 1

    def sample(seconds: float) -> float:
        """A time within a pause lands on the last sample before it, so its trial is dropped."""
        record = max(int(np.searchsorted(starts, seconds + 0.5 / sfreq, "right")) - 1, 0)
        return (
            float(record * duration + min(seconds - starts[record], duration - 1 / sfreq)) * sfreq
        )

    recording.events = {}
    recording.breaks = (paused * duration * sfreq).tolist()
    recording.annotate(
        ANNOTATIONS,
        (
            (sample(float(onset)), float(length or 0) * sfreq, text.decode(errors="replace"))
            for found in notes
            for onset, length, texts in found
            for text in filter(None, texts.split(b"\x14"))
        ),
    )
