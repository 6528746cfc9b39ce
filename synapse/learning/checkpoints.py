"""A trained model on disk: `model.json` and the safetensors file that it names. No torch."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from synapse.errors import InputError, StoreError
from synapse_common.atomic import replace_files
from synapse_common.errors import require_format
from synapse_common.outputs import begins_with, in_the_way, is_taken

FORMAT_VERSION = 1
MANIFEST = "model.json"
DRAFT = f".{'[0-9a-f]' * 8}."  # how the name begins of what a kill leaves half written


def claim_model_folder(folder: Path) -> None:
    """Refuse a folder whose `model.json` is another program's."""
    manifest = folder / MANIFEST
    if is_taken(manifest) and not begins_with(manifest, r'\{\s*"kind":.*"format_version":'):
        raise in_the_way(manifest)


def save_checkpoint(
    folder: Path, kind: str, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a model. A kill leaves the old one or the new one, since the manifest goes last."""
    claim_model_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    weights = _weights_name(hashlib.sha256(content).hexdigest())
    manifest = {"kind": kind, "format_version": FORMAT_VERSION, "weights": weights, **config}
    replace_files(
        (folder / weights, content), (folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    )
    any_weights = f"weights-{'[0-9a-f]' * 12}.safetensors"
    for pattern in (any_weights, DRAFT + any_weights, DRAFT + MANIFEST):
        for old in set(folder.glob(pattern)) - {folder / weights}:
            old.unlink()


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """The JSON half of a model of this `kind`."""
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        found_kind, version = manifest["kind"], int(manifest["format_version"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} holds no trained {kind}: it has no {MANIFEST}. "
            "Train one, or run a stopped training again to finish it."
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{folder / MANIFEST} is damaged or is not a SYNAPSE model.") from error
    require_format(str(folder), version, FORMAT_VERSION)
    if found_kind != kind:
        raise InputError(f"{folder} holds a {found_kind}, not a {kind}.")
    return manifest


def load_checkpoint(folder: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The config and the arrays that `save_checkpoint` wrote."""
    manifest = read_manifest(folder, kind)
    try:
        with (path := folder / manifest["weights"]).open("rb") as file:
            if _weights_name(hashlib.file_digest(file, "sha256").hexdigest()) != path.name:
                raise ValueError(f"{path.name} does not have the hash in its name")
        return manifest, safetensors.numpy.load_file(path)
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise StoreError(
            f"The weights in {folder} are missing or damaged ({error}). "
            "Copy the folder again, or train it again with --overwrite."
        ) from error


def _weights_name(sha256: str) -> str:
    return f"weights-{sha256[:12]}.safetensors"


def fingerprint(*parts: Any) -> str:
    """A short hash of arrays and JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:16]
