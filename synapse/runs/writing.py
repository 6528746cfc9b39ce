"""Decoding trials into a run file, so that any stop can be resumed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import orjson

from synapse.checkpoints import fingerprint, replacing
from synapse.decoders import CONSENSUS, Decoder, Reply, load_decoder
from synapse.decoders.replies import total_tokens
from synapse.errors import InputError, SynapseError
from synapse.records import Record
from synapse.runs.journal import Journal, difference
from synapse.runs.manifest import FORMAT, journal_path, manifest_path, read_manifest, versions
from synapse.trial_files import content_id
from synapse.trials import Trial, TrialLike, as_trial

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

_OTHER_FORMATS = (".csv", ".tsv", ".gz", ".npz", ".parquet", ".xlsx", ".journal")
# Where things are kept. What they hold reaches the identity through the prompts.
_PLACES = ("home", "neo4j_", "qdrant_", "vocabulary", "frontend", "decoder")
_WAY_OUT = "Name another output, or pass --overwrite to replace it."


@dataclass
class RunSummary:
    """What `decode_to_file` did. If it raises, the exception's notes say what was saved."""

    records: list[Record]
    resumed: int  # trials that an earlier command had already captioned
    tokens: dict[str, int]  # used by this call alone

    @property
    def failed(self) -> list[Record]:
        return [record for record in self.records if record.get("error")]


def decode_to_file(
    pipeline: "Pipeline",
    trials: Iterable[TrialLike],
    path: Path | str,
    *,
    decoder: Decoder | None = None,
    overwrite: bool = False,
) -> RunSummary:
    """Caption `trials` into the JSON Lines file `path`, with a manifest beside it.

    The file appears only once it is whole. Calling again resumes a stopped run and retries the
    failed trials. An output made with other settings or input is refused, unless `overwrite` is
    set. `decoder` defaults to the one that the pipeline's settings name.
    """
    path = _checked_output(Path(path))
    checked = [as_trial(trial) for trial in trials]
    if not checked:
        raise InputError("There are no trials to decode.")
    decoder = decoder or load_decoder(pipeline.settings.decoder, pipeline.index)
    gathered = pipeline.gather(checked)
    records = [record for record, _ in gathered]
    manifest = _describe(pipeline, decoder, checked, records)
    samples = decoder.samples
    new: list[Reply] = []

    def draw(numbers: Iterator[int]) -> Iterator[tuple[int, Reply]]:
        for position, reply in decoder.draw(
            (gathered[n // samples][1], n % samples) for n in numbers
        ):
            new.append(reply)
            yield position, reply

    with Journal(journal_path(path), manifest["identity"], overwrite=overwrite) as journal:
        earlier = _earlier_records(path, manifest["identity"], records, overwrite)
        done = {at: record for at, record in enumerate(earlier) if record.get("caption")}
        wanted = {
            at: range(at * samples, (at + 1) * samples)
            for at in range(len(records))
            if at not in done
        }
        resumed = len(done) + sum(all(map(journal.has, numbers)) for numbers in wanted.values())
        try:
            journal.complete((n for numbers in wanted.values() for n in numbers), draw, "Decoding")
            for at, numbers in wanted.items():
                reply = decoder.choose(gathered[at][1], [journal.results[n] for n in numbers])
                done[at] = cast(Record, records[at] | reply)  # type: ignore[operator]
            summary = RunSummary([done[at] for at in sorted(done)], resumed, total_tokens(new))
            if wanted:
                _publish(path, summary, manifest, replaces_another=not earlier)
        except (SynapseError, KeyboardInterrupt) as error:
            if saved := sum(map(journal.has, journal.results)):
                used = describe_tokens(total_tokens(new))
                error.add_note(f"{saved:,} replies are saved; the same command resumes.{used}")
            raise
        journal.discard()
    return summary


def describe_tokens(tokens: dict[str, int]) -> str:
    """A sentence to append to a message, or nothing when no tokens were used."""
    used = f" Tokens used: {tokens['input']:,} in, {tokens['output']:,} out."
    return used if any(tokens.values()) else ""


def _checked_output(path: Path) -> Path:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"A run is JSON Lines, so name it {path.with_suffix('.jsonl')}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Name a file for the run, such as run.jsonl.")
    return path.resolve()


def _describe(
    pipeline: "Pipeline", decoder: Decoder, trials: Sequence[Trial], records: Sequence[Record]
) -> dict[str, Any]:
    """The manifest as far as it is known beforehand. Runs with one `identity` may be merged."""
    settings = pipeline.settings.model_dump(mode="json")
    shaping = {name: value for name, value in settings.items() if not name.startswith(_PLACES)}
    index = pipeline.index.summary()
    index_fingerprint = index and index["fingerprint"]
    reads_index = decoder.name == CONSENSUS or decoder.samples > 1
    return {
        "format_version": FORMAT,
        "identity": {
            "trials": fingerprint([(trial.id, content_id(trial)) for trial in trials]),
            **decoder.options,
            **shaping,
            "index": index_fingerprint if reads_index else None,
            "prompts": fingerprint([record.get("prompt") for record in records]),
        },
        "settings": shaping | {name: settings[name] for name in ("vocabulary", "frontend")},
        "decoder": {"name": decoder.name, **decoder.options},
        "graph": {
            "engine": "neo4j" if pipeline.settings.neo4j_uri else "embedded",
            "sources": pipeline.graph.sources(),
        },
        "index": index and {name: value for name, value in index.items() if name != "location"},
        "versions": versions(),
    }


def _earlier_records(
    path: Path, identity: dict[str, Any], records: Sequence[Record], overwrite: bool
) -> list[Record]:
    """What `path` already holds of this same run. Any other content needs `overwrite`."""
    if not path.exists() or not path.stat().st_size:
        return []
    try:
        if (manifest := read_manifest(path)) is None:
            raise InputError(f"{path} exists and has no manifest. {_WAY_OUT}")
        if other := difference(manifest["identity"], identity):
            raise InputError(f"{path} was made with {other}. {_WAY_OUT}")
        edited = InputError(f"{path} has been edited since it was written. {_WAY_OUT}")
        try:
            *lines, _cut_short = path.read_text(encoding="utf-8-sig").split("\n")
            earlier: list[Record] = [orjson.loads(line) for line in lines if line.strip()]
            found = [(record.get("id"), record["prompt"]) for record in earlier]
        except (ValueError, KeyError, AttributeError):
            raise edited from None
        if found != [(record.get("id"), record["prompt"]) for record in records[: len(found)]]:
            raise edited
    except SynapseError:
        if overwrite:
            return []
        raise
    return earlier


def _publish(
    path: Path, summary: RunSummary, manifest: dict[str, Any], replaces_another: bool
) -> None:
    """Put the manifest and the run in place. At no moment does one stand beside another's."""
    records = cast(list[dict[str, Any]], summary.records)
    manifest = manifest | {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "trials": len(records),
        "failed": len(summary.failed),
        "served_models": sorted({record["model"] for record in records if "model" in record}),
        "tokens": total_tokens(records),
    }
    try:
        with replacing(path) as run:
            run.writelines(orjson.dumps(record) + b"\n" for record in records)
            run.flush()
            with replacing(manifest_path(path)) as file:
                file.write(orjson.dumps(manifest, str, orjson.OPT_INDENT_2) + b"\n")
                file.flush()
                if replaces_another:
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise SynapseError(f"Cannot write {path}: {error.strerror}.") from error
