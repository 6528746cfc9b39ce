"""Run files: written so that a stop loses nothing, and read as people save them."""

from synapse.runs.journal import Journal
from synapse.runs.manifest import Source, manifest_path, read_manifest
from synapse.runs.reading import read_run
from synapse.runs.writing import RunSummary, decode_to_file, require_own_run

__all__ = [
    "Journal",
    "RunSummary",
    "Source",
    "decode_to_file",
    "manifest_path",
    "read_manifest",
    "read_run",
    "require_own_run",
]
