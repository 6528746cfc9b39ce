"""Decoding trials into a run file, so that any stop can be resumed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import orjson

from synapse.decoders.base import Decoder, Request
from synapse.decoders.llm.replies import total_tokens
from synapse.errors import InputError, SynapseError
from synapse.records import Record, Reply
from synapse.runs.journal import Journal, difference
from synapse.runs.manifest import (
    Source,
    describe_inputs,
    describe_run,
    journal_path,
    manifest_path,
    read_manifest,
)
from synapse.trials import Trial, TrialLike, as_trial
from synapse_common.atomic import replacing
from synapse_common.outputs import begins_with, in_the_way, is_taken

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

_OTHER_FORMATS = (".csv", ".tsv", ".gz", ".npz", ".parquet", ".xlsx", ".journal")
_WAY_OUT = "Name another output, or pass --overwrite to replace it."


@dataclass
class RunSummary:
    """What `decode_to_file` did."""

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
    source: Source | None = None,
) -> RunSummary:
    """Caption `trials` into the JSON Lines file `path`, with a manifest beside it.

    The file appears only once it is whole. Calling again resumes a stopped run and retries the
    failed trials.

    Args:
        pipeline: Gives the stores and the settings.
        trials: What to caption.
        path: The run to write.
        decoder: By default, the one that the pipeline's settings name.
        overwrite: Replace an output that was made with other settings or input.
        source: The file of the trials, by which `synapse repeat` finds them again.

    Returns:
        The records, failed ones too, and the tokens used.

    Raises:
        SynapseError: The output is in the way, or a trial, a store or the model cannot be used.
            The exception's notes say what was saved.
    """
    path = checked_output(Path(path))
    checked = [as_trial(trial) for trial in pipeline.prepare(trials)]
    if not checked:
        raise InputError("There are no trials to decode.")
    if pipeline.own:
        raise InputError("A run records its decoder and prompt, so give both as text.")
    decoder = decoder or pipeline.decoder
    with pipeline.index.pinned():  # so that the manifest names the index of every trial
        return _decode(pipeline.pinned(), checked, path, decoder, overwrite, source)


def _decode(
    pipeline: "Pipeline",
    trials: list[Trial],
    path: Path,
    decoder: Decoder,
    overwrite: bool,
    source: Source | None,
) -> RunSummary:
    gathered = pipeline.gather(trials)
    records = [record for record, _ in gathered]
    manifest = describe_run(pipeline, decoder, trials, records)
    manifest["inputs"] = describe_inputs(path, pipeline, source)
    samples = decoder.samples
    new: list[Reply] = []

    def answer(numbers: Iterator[int]) -> Iterator[tuple[int, Reply]]:
        for position, reply in decoder.answer(
            Request(gathered[n // samples][1], n % samples) for n in numbers
        ):
            new.append(reply)
            yield position, reply

    with Journal[Reply](journal_path(path), manifest["identity"], overwrite=overwrite) as journal:
        earlier = _earlier_records(path, manifest["identity"], records, overwrite)
        known = dict(enumerate(earlier))
        wanted = {
            at: range(at * samples, (at + 1) * samples)
            for at in range(len(records))
            if not known.get(at, {}).get("caption")
        }
        resumed = len(records) - sum(not all(map(journal.has, ns)) for ns in wanted.values())

        def publish_if_whole() -> None:
            for at, numbers in wanted.items():
                if all(n in journal.results for n in numbers):
                    reply = decoder.choose(gathered[at][1], [journal.results[n] for n in numbers])
                    known[at] = {**records[at], **reply}
                elif at not in known or any(map(journal.has, numbers)):
                    return
            if wanted:
                publish_run(path, [known[at] for at in sorted(known)], manifest, not earlier)
            journal.discard()

        try:
            try:
                journal.complete(chain.from_iterable(wanted.values()), answer, "Decoding")
            except SynapseError:
                publish_if_whole()  # or hopeless trials would keep a run unfinished for ever
                raise
            publish_if_whole()
        except (SynapseError, KeyboardInterrupt) as error:
            if saved := sum(map(journal.has, journal.results)):
                used = describe_tokens(total_tokens(new))
                error.add_note(f"{saved:,} replies are saved; the same command resumes.{used}")
            raise
    return RunSummary([known[at] for at in sorted(known)], resumed, total_tokens(new))


def describe_tokens(tokens: dict[str, int]) -> str:
    """A sentence to append to a message, or nothing when no tokens were used."""
    used = f" Tokens used: {tokens['input']:,} in, {tokens['output']:,} out."
    return used if any(tokens.values()) else ""


def checked_output(path: Path) -> Path:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"A run is JSON Lines, so name it {path.with_suffix('.jsonl')}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Name a file for the run, such as run.jsonl.")
    _has_manifest(path.resolve())
    return path.resolve()


def require_own_run(path: Path) -> None:
    """Call this for a run whose name the user did not choose: `overwrite` is then safe."""
    if not _has_manifest(path.resolve()) and is_taken(path):
        raise in_the_way(path)


def _has_manifest(run: Path) -> bool:
    """Whether a manifest of ours is beside `run`. A stranger's file in its place is refused."""
    path = manifest_path(run)
    if is_taken(path) and not begins_with(path, r'\ufeff?\{.*"format_version":.*"identity":'):
        raise in_the_way(path)
    return path.exists()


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
            *lines, cut_short = path.read_text(encoding="utf-8-sig").split("\n")
            earlier: list[Record] = [orjson.loads(line) for line in lines if line.strip()]
            found = [(record.get("id"), record["prompt"]) for record in earlier]
        except (ValueError, KeyError, AttributeError):
            raise edited from None
        expected = [(record.get("id"), record["prompt"]) for record in records[: len(found)]]
        if found != expected or cut_short[:1] not in ("", "{"):
            raise edited
    except SynapseError:
        if overwrite:
            return []
        raise
    return earlier


def publish_run(
    path: Path, run: list[Record], manifest: dict[str, Any], replaces_another: bool = True
) -> None:
    """Put the manifest and the run in place. At no moment does one stand beside another's."""
    records = cast(list[dict[str, Any]], run)
    manifest = manifest | {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "trials": len(records),
        "failed": sum(bool(record.get("error")) for record in records),
        "served_models": sorted({record["model"] for record in records if "model" in record}),
        "tokens": total_tokens(records),
    }
    with replacing(path) as run_draft:
        with run_draft.open("wb") as file:
            file.writelines(orjson.dumps(record) + b"\n" for record in records)
        with replacing(manifest_path(path)) as manifest_draft:
            manifest_draft.write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2) + b"\n")
            if replaces_another:
                path.unlink(missing_ok=True)
