"""The files beside a run: its manifest, and its journal while it is unfinished."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from synapse.decoders import CONSENSUS, Decoder
from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.records import Record
from synapse.trials import Trial
from synapse.trials.ids import content_id
from synapse_common.errors import require_format

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

FORMAT = 1
_FILES = ("vocabulary", "frontend", "calibration", "exemplar_model")
# These may move between a stop and a resume. What they hold reaches the identity by the prompts.
_LOCATIONS = (*_FILES, "home", "neo4j_", "qdrant_", "exact_search", "decoder")
_SOURCE_FIELDS = ("concepts", "edges", "fingerprint")
_PACKAGES = (
    *("synapse-eeg", "numpy", "ladybug", "neo4j", "qdrant-edge-py", "qdrant-client", "simplemma"),
    *("langchain-core", "langchain-openai", "langchain-google-genai", "torch", "transformers"),
)


def manifest_path(run: Path) -> Path:
    return run.with_name(f"{run.name}.manifest.json")


def journal_path(run: Path) -> Path:
    return run.with_name(f"{run.name}.journal")


def read_manifest(run: Path | str) -> dict[str, Any] | None:
    """The manifest of the run file `run`, or None if it has none."""
    path = manifest_path(Path(run).resolve())
    if not path.is_file():
        return None
    try:
        manifest: dict[str, Any] = orjson.loads(path.read_text(encoding="utf-8-sig"))
        require_format(str(run), manifest["format_version"], FORMAT)
        manifest["trials"], manifest["identity"] = int(manifest["trials"]), {**manifest["identity"]}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Restore it, or delete it to go without.") from error
    return manifest


def describe_run(
    pipeline: "Pipeline", decoder: Decoder, trials: Sequence[Trial], records: Sequence[Record]
) -> dict[str, Any]:
    """The manifest as far as it is known beforehand. Only runs of one `identity` are merged."""
    settings = pipeline.settings
    values = settings.model_dump(mode="json")
    shaping = {name: value for name, value in values.items() if not name.startswith(_LOCATIONS)}
    index = pipeline.index.summary()
    reads_index = decoder.name == CONSENSUS or decoder.samples > 1
    return {
        "format_version": FORMAT,
        "identity": {
            "trials": fingerprint([(trial.id, content_id(trial)) for trial in trials]),
            **decoder.options,
            **shaping,
            "index": index["fingerprint"] if index and reads_index else None,
            "prompts": fingerprint([record.get("prompt") for record in records]),
        },
        "settings": shaping | {name: values[name] for name in (*_FILES, "exact_search")},
        "decoder": {"name": decoder.name, **decoder.options, **decoder.details},
        "graph": {
            "engine": "neo4j" if settings.neo4j_uri else "embedded",
            "sources": {
                name: {field: getattr(source, field) for field in _SOURCE_FIELDS}
                for name, source in pipeline.graph.sources().items()
            },
        },
        "index": index and {name: value for name, value in index.items() if name != "location"},
        "vocabulary": pipeline.vocabulary_hash,
        "frontend": pipeline.frontend and pipeline.frontend.provenance,
        "calibration": pipeline.calibration and pipeline.calibration.summary,
        "versions": _versions(),
    }


def _versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version

    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
