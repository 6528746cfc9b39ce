"""The files beside a run: its manifest, and its journal while it is unfinished."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from synapse.decoders import CONSENSUS, Decoder
from synapse.errors import InputError
from synapse.keywords.candidates import Candidates
from synapse.learning.checkpoints import MANIFEST, fingerprint
from synapse.records import Record
from synapse.trials import Trial
from synapse.trials.ids import content_id
from synapse_common.errors import require_format

if TYPE_CHECKING:
    from synapse.claims.calibration import Calibration
    from synapse.pipeline import Pipeline

FORMAT = 1
FILES = ("vocabulary", "frontend", "calibration", "exemplar_model")
# These may move between a stop and a resume. What they hold reaches the identity by the prompts.
_LOCATIONS = (*FILES, "home", "neo4j_", "qdrant_", "exact_search", "decoder")
_SOURCE_FIELDS = ("concepts", "edges", "fingerprint")
_PACKAGES = (
    *("synapse-eeg", "numpy", "ladybug", "neo4j", "qdrant-edge-py", "qdrant-client", "simplemma"),
    *("langchain-core", "langchain-openai", "langchain-google-genai", "torch", "transformers"),
)


class Source(NamedTuple):
    """Where a run's trials came from, so that it can be repeated."""

    path: Path
    pool_by: str | None = None


def is_shaping(setting: str) -> bool:
    """Whether a setting says how trials are decoded, and not where something is."""
    return not setting.startswith(_LOCATIONS)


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
    shaping = {name: value for name, value in values.items() if is_shaping(name)}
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
        "settings": shaping | {name: values[name] for name in (*FILES, "exact_search")},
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
        "candidates": _candidates(pipeline, trials),
        "exemplar_model": _weights(settings.exemplar_model) if settings.uses_exemplars else None,
        "frontend": pipeline.frontend and pipeline.frontend.provenance,
        "calibration": pipeline.calibration and _calibration(pipeline.calibration),
        "versions": _versions(),
    }


def describe_inputs(run: Path, pipeline: "Pipeline", source: Source | None) -> dict[str, Any]:
    """The files that a run read, by their way from its folder: they may all move together."""
    paths = {name: getattr(pipeline.settings, name) for name in FILES}
    paths["trials"] = source and source.path
    ways = {name: _way(path, run.parent) for name, path in paths.items() if path}
    return ways | ({"pool_by": source.pool_by} if source and source.pool_by else {})


def _way(path: Path, folder: Path) -> str:
    path = path.absolute().parent.resolve() / path.name
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _candidates(pipeline: "Pipeline", trials: Sequence[Trial]) -> dict[str, Any] | None:
    """What keywords were chosen from. It is a closed set if it held every known answer."""
    vocabulary = pipeline.vocabulary if pipeline.vocabulary_hash else None
    among: list[tuple[Trial, Candidates]] = []
    for trial in trials:
        if names := (trial.members or [trial])[0].candidate_names:
            among.append((trial, Candidates.named(names)))
        elif vocabulary and trial.keywords is None and trial.latent is not None:
            among.append((trial, vocabulary))
    if not among:
        return None
    first = among[0][1]
    with_truth = sum(bool(trial.true_label or trial.stimulus) for trial, _ in among)
    with_answer = sum(bool(candidates.answers(trial)) for trial, candidates in among)
    return {
        "source": "vocabulary" if first is vocabulary else "scores",
        "kind": "stimuli" if first.stimuli else "words",
        "count": len(first.words),
        **{
            key: getattr(first, "origin", {}).get(key) for key in ("model", "revision", "templates")
        },
        "trials_with_truth": with_truth,
        "trials_with_answer": with_answer,
        "closed_set": 0 < with_answer == with_truth,
    }


def _weights(folder: Path | None) -> str | None:
    return str(orjson.loads((folder / MANIFEST).read_bytes())["weights"]) if folder else None


def _calibration(calibration: "Calibration") -> dict[str, Any]:
    learnt = orjson.dumps(calibration.rules, list, orjson.OPT_SERIALIZE_NUMPY)
    return calibration.summary | {"fingerprint": fingerprint(learnt.decode())}


def _versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version

    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
