"""Opening any recording. A format's library is imported only for its files."""

from pathlib import Path

from synapse.recordings.layouts import bids_entities, is_table
from synapse.recordings.recording import Recording
from synapse.recordings.settings import RecordingSettings
from synapse_common.formats import suffix_of


def open_recording(path: Path, settings: RecordingSettings) -> Recording:
    """Any recording, with what its BIDS sidecars say."""
    if is_table(path):
        from synapse.recordings.formats.headsets import read_headset

        recording = read_headset(path, settings.recorded_sfreq, settings.markers)
    elif suffix_of(path) in (".xdf", ".xdfz"):
        from synapse.recordings.formats.xdf import read_xdf

        recording = read_xdf(path, settings.stream)
    else:
        from synapse.recordings.formats.mne_files import read_mne_file

        recording = read_mne_file(path)
    if bids_entities(path):
        from synapse.recordings.formats.bids import apply_sidecars

        apply_sidecars(recording, path, settings.markers)
    return recording
