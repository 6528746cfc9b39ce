"""Fill a new local Neo4j with its offline importer, which is several times faster than Bolt."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from synapse_common.atomic import writing
from synapse_common.errors import InputError
from synapse_graph.neo4j.local import run_admin
from synapse_graph.store import FORMAT, NewSource, describe, union, with_loads

_LIST_SEPARATOR = "\x1f"


def require_new(folder: Path) -> None:
    if (folder / "data").exists():
        raise InputError(
            f"The Neo4j in {folder} already has a database, which an import would overwrite. "
            "Start it without --ingest, then run `synapse ingest`."
        )


def import_sources(folder: Path, added: Mapping[str, NewSource]) -> None:
    """Write what `load` would. The database appears whole or not at all."""
    require_new(folder)
    sources, each = describe(added)
    concepts = union(each)
    edges = with_loads({sources[name].load: new.edges for name, new in added.items()})
    ids = pl.int_range(len(concepts), eager=True)
    listed = pl.DataFrame([{"name": name, **source._asdict()} for name, source in sources.items()])
    tables = {
        "nodes=Concept:Synapse": pl.DataFrame({":ID": ids, "name": concepts}),
        "nodes=SynapseSource": listed.with_row_index(":ID", len(ids)).select(
            *(":ID", "name", "fingerprint", "origin"),
            pl.col("load", "concepts", "edges").name.suffix(":long"),
            pl.col("relations").list.join(_LIST_SEPARATOR).name.suffix(":string[]"),
            pl.col("is_conceptnet").name.suffix(":boolean"),
            pl.lit(FORMAT).alias("format:long"),
        ),
        "relationships": edges.select(
            pl.col("start").replace_strict(concepts, ids).alias(":START_ID"),
            pl.col("end").replace_strict(concepts, ids).alias(":END_ID"),
            pl.col("type").alias(":TYPE"),
            "relation",
            pl.col("weight").alias("weight:double"),
            pl.col("load").alias("load:long"),
        ),
    }
    with writing(folder), TemporaryDirectory(dir=folder) as name:
        draft = Path(name)
        # With ids that are the nodes' own numbers, the importer need not sort and match them.
        arguments = ["database", "import", "full", "neo4j", "--id-type=actual"]
        arguments.append(f"--array-delimiter=U+{ord(_LIST_SEPARATOR):04X}")
        if not all(name.isprintable() for source in sources.values() for name in source.relations):
            arguments.append("--multiline-fields=true")  # which is slower
        for number, (option, table) in enumerate(tables.items()):
            table.write_csv(draft / f"{number}.csv", quote_style="necessary")
            arguments.append(f"--{option}={number}.csv")
        run_admin("Importing into Neo4j", draft, arguments)
        (draft / "data").rename(folder / "data")
