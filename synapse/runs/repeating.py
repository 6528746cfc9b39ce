"""Making a run again from its manifest, and naming whatever is not as it was."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import orjson

from synapse.decoders import is_consensus
from synapse.errors import InputError
from synapse.records import Record
from synapse.runs.manifest import (
    FILES,
    Source,
    describe_run,
    is_shaping,
    manifest_path,
    read_manifest,
)
from synapse.settings import Settings
from synapse.trials import Trial

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

_LLM = ("temperature", "samples", "seed", "bfloat16", "max_tokens", "batch_size")
_PACE = ("timeout", "concurrency", "rate_limit", "retries")  # these change no caption
_PARTS = {
    "graph": "graph",
    "index": "index",
    "vocabulary": "vocabulary",
    "frontend": "front end",
    "calibration": "calibration",
    "exemplar_model": "exemplar model",
    "decoder": "decoder",
    "versions": "version of",
}


@dataclass(frozen=True)
class Recipe:
    """How a run was made. Stores, servers and keys are never taken from it: they are the user's."""

    run: Path
    manifest: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a run or its manifest. The run itself need not exist."""
        run = path.with_name(path.name.removesuffix(".manifest.json"))
        if (manifest := read_manifest(run)) is None:
            raise InputError(
                f"There is no {manifest_path(run)}, which tells how a run was made. "
                "`synapse decode` writes it beside each run that it finishes."
            )
        if "crossvalidation" in manifest:
            raise InputError(f"{run} was cross-validated. Run `synapse crossvalidate` again.")
        parts = [manifest.get(name) for name in ("settings", "decoder")]
        if not all(isinstance(part, dict) for part in (*parts, manifest.get("inputs", {}))):
            raise InputError(f"{manifest_path(run)} is damaged. Restore it.")
        return cls(run, manifest)

    def source(self, trials: Path | None = None, pool_by: str | None = None) -> Source:
        if (path := trials or self._file("trials")) is None:
            raise InputError(f"{self.run} does not record where its trials were. Give --trials.")
        return Source(path, pool_by or self.manifest.get("inputs", {}).get("pool_by"))

    def pipeline(self, base: "Pipeline", **moved: Path | None) -> "Pipeline":
        """`base` with the run's settings. One that the run did not yet have gets its default."""
        recorded, made = self.manifest["settings"], self.manifest["decoder"]
        settings = {
            name: recorded.get(name, field.default)
            for name, field in Settings.model_fields.items()
            if is_shaping(name) or name == "exact_search"
        }
        settings |= {name: moved.get(name) or self._file(name) for name in FILES}
        asked = made | self.manifest["identity"]  # the temperature asked for, not the one sent
        llm = {f"llm_{name}": asked[name] for name in _LLM if asked.get(name) is not None}
        if not is_consensus(name := str(made.get("name"))):
            llm.setdefault("llm_temperature", "none")
        pipeline = base.replace(**settings, **llm, decoder=name)
        if made.get("base_url") and not _server_is_set(name):
            raise InputError(
                f"{self.run} was decoded by the server {made['base_url']}. Set "
                "SYNAPSE_LLM_BASE_URL to it, or the prompts would go to the provider's own."
            )
        return pipeline

    def differences(self, pipeline: "Pipeline", trials: Sequence[Trial]) -> list[str]:
        """What would not be as it was, in words. It reads the stores, and asks no model."""
        pipeline = pipeline.pinned()
        with pipeline.index.pinned():
            records = [record for record, _ in pipeline.gather(trials)]
            now = describe_run(pipeline, pipeline.decoder, trials, records)
        then, now = self.manifest, orjson.loads(orjson.dumps(now))
        found = []
        if then["identity"].get("trials") != now["identity"]["trials"]:
            same = len(trials) == then["trials"]
            counts = f"{then['trials']:,} then, {len(trials):,} now"
            found.append(f"trials: {'as many, with other content or order' if same else counts}")
        for part, name in _PARTS.items():
            if part in then:  # what an earlier release did not record cannot be compared
                found += _changes(name, _comparable(part, then), _comparable(part, now))
        if not found and then["identity"].get("prompts") != now["identity"]["prompts"]:
            found.append("prompts: they differ, though nothing that the manifest records does")
        return found

    def _file(self, name: str) -> Path | None:
        """Where the manifest says, from the run's folder. The first release noted it as typed."""
        if way := self.manifest.get("inputs", {}).get(name):
            path = self.run.resolve().parent / str(way)
        elif typed := name in FILES and self.manifest["settings"].get(name):
            path = Path(str(typed))
        else:
            return None
        if not path.exists():
            flag = name.replace("_", "-")
            raise InputError(f"{self.run} was made with {path}, which is gone. Give --{flag}.")
        return path.resolve()


def _server_is_set(decoder: str) -> bool:
    from synapse.decoders.chat import split_name
    from synapse.decoders.llm.settings import LLMSettings

    return bool(LLMSettings.load().base_url(split_name(decoder)[0]))


def _comparable(part: str, manifest: Mapping[str, Any]) -> Any:
    value = manifest[part]
    if part == "vocabulary" and value and (candidates := manifest.get("candidates")):
        return {"sha256": value} | {key: candidates[key] for key in ("count", "model", "templates")}
    if part == "vocabulary":
        return value and {"sha256": value}
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if key not in (*_PACE, "kinds")}
    return value


def _changes(name: str, then: Any, now: Any) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        # A source of the graph may come or go, where a new field only means a new release.
        keys = then | now if name.endswith("sources") else [key for key in then if key in now]
        for key in keys:
            yield from _changes(f"{name} {key}", then.get(key), now.get(key))
    elif then != now:
        yield f"{name}: {_shown(then)} then, {_shown(now)} now"


def _shown(value: Any) -> str:
    if value is None or isinstance(value, dict):
        return "none" if value is None else "present"
    is_digest = isinstance(value, str) and len(value) >= 16 and not value.strip("0123456789abcdef")
    return value[:12] if is_digest else f"{value!s:.80}"


def compare_records(then: Sequence[Record], now: Sequence[Record]) -> str:
    """How the records of two runs differ, in a sentence. They are paired by id."""
    earlier: dict[Any, Mapping[str, Any]] = {record.get("id"): record for record in then}
    pairs: list[tuple[Mapping[str, Any], Mapping[str, Any]]] = [
        (earlier[record.get("id")], record) for record in now if record.get("id") in earlier
    ]
    changed = Counter(
        name
        for a, b in pairs
        for name in {**a, **b}
        if name != "tokens" and a.get(name) != b.get(name)
    )
    if not changed and len(pairs) == len(then) == len(now):
        return f"All {len(now):,} records are the same."
    captions = changed.pop("caption", 0)
    parts = [f"Of {len(pairs):,} trials in both runs, {captions:,} have another caption."]
    if changed:
        parts.append(
            f"Other fields that differ: {', '.join(f'{k} ({n:,})' for k, n in changed.items())}."
        )
    if len(pairs) < max(len(then), len(now)):
        parts.append(f"{len(then) - len(pairs):,} are gone, and {len(now) - len(pairs):,} are new.")
    return " ".join(parts)
