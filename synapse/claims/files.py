"""A calibration on disk: one JSON file, whose arrays are in Base64."""

from base64 import b64decode, b64encode
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash

from synapse.claims.calibration import Calibration, Provenance, Rule
from synapse.claims.concepts import Concepts
from synapse.claims.memory import Memory
from synapse.claims.senses import Meaning
from synapse.errors import InputError, StoreError
from synapse_common.atomic import replacing
from synapse_common.errors import require_format
from synapse_common.outputs import begins_with, require_free
from synapse_common.tables import open_bytes

FORMAT = 1

_START = r'\ufeff?\s*\{\s*"kind":\s*"SYNAPSE calibration"'


def claim_output(path: Path, overwrite: bool) -> None:
    """Refuse to write over anything but a calibration, unless `overwrite` is set."""
    require_free(path, overwrite or begins_with(path, _START))


def save_calibration(calibration: Calibration, path: Path | str) -> None:
    """Write the file. An earlier one is replaced only by a whole one."""
    content = _plain(calibration)
    header = {"kind": "SYNAPSE calibration", "format_version": FORMAT, "checksum": _sum(content)}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(Path(path)) as draft:
        draft.write_bytes(orjson.dumps(header | content))


def load_calibration(path: Path | str) -> Calibration:
    """The calibration that `synapse calibrate` wrote to `path`."""
    with open_bytes(path) as stream:
        if not begins_with(Path(path), _START):
            raise InputError(f"{path} is not a calibration. Make one with `synapse calibrate`.")
        try:
            saved = orjson.loads(stream.read())
            require_format(str(path), saved["format_version"], FORMAT)
            content = {field.name: saved[field.name] for field in fields(Calibration)}
            if _sum(content) != saved["checksum"]:
                raise ValueError
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{path} is damaged. Run `synapse calibrate` again.") from error
    concepts = content["concepts"]
    meanings = {name: Meaning(**meaning) for name, meaning in concepts["meanings"].items()}
    parts: dict[str, Any] = {
        "concepts": Concepts(**concepts | {"meanings": meanings}),
        "screen": _with_arrays(content["screen"]),
        "rules": [Rule(**_with_arrays(rule)) for rule in content["rules"]],
        "provenance": Provenance(**content["provenance"]),
        "memory": Memory(**_with_arrays(content["memory"])),
    }
    return Calibration(**_with_arrays(content) | parts)


def _sum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(orjson.dumps(content))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.str, "shape": list(value.shape), "base64": data}
    if hasattr(value, "__dataclass_fields__"):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value := getattr(value, "_asdict", lambda: value)(), dict):
        return {name: _plain(item) for name, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _with_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.frombuffer(b64decode(value["base64"]), value["dtype"]).reshape(value["shape"])
        if isinstance(value, dict) and "base64" in value
        else value
        for name, value in saved.items()
    }
