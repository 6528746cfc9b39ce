"""The files beside a run: its manifest, and its journal while it is unfinished."""

import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from synapse.errors import InputError
from synapse_graph.errors import require_format

FORMAT = 1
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


def versions() -> dict[str, str]:
    """The installed versions of what shapes a caption."""
    from importlib.metadata import PackageNotFoundError, version

    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
