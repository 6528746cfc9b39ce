"""A run file that grows by a line with each record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from synapse.pipeline import Pipeline
from synapse.records import Record
from synapse.runs.manifest import describe_inputs, describe_run, manifest_path
from synapse.runs.writing import checked_output, publish_run
from synapse_common.outputs import require_free


@contextmanager
def writing(
    path: Path | None, overwrite: bool, pipeline: Pipeline
) -> Iterator[Callable[[Record], None]]:
    """Writes to `path`, with a manifest at the end, or else to standard output.

    An earlier run stays until the first record, so a start that fails loses nothing.
    """
    if path is None:
        yield lambda record: print(orjson.dumps(record).decode(), flush=True)
        return
    require_free(path, overwrite)
    run, records = checked_output(path), list[Record]()
    run.parent.mkdir(parents=True, exist_ok=True)
    manifest = describe_run(pipeline, pipeline.decoder, [], [])
    manifest["inputs"] = describe_inputs(run, pipeline, None)
    with run.open("ab") as file:

        def write(record: Record) -> None:
            if not records:
                manifest_path(run).unlink(missing_ok=True)
                file.truncate(0)
            records.append(record)
            file.write(orjson.dumps(record) + b"\n")
            file.flush()

        yield write
    if records:
        publish_run(run, records, manifest, replaces_another=False)
