"""Fill a new local Neo4j with its offline importer, which is several times faster than Bolt."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from synapse_graph.errors import InputError
from synapse_graph.local_neo4j import run_admin
from synapse_graph.store import FORMAT, concepts_of, describe


def require_new(folder: Path) -> None:
    if (folder / "data").exists():
        raise InputError(
            f"The Neo4j in {folder} already has a database, which an import would overwrite. "
            "Start it without --ingest, then run `synapse ingest`."
        )


def import_edges(folder: Path, edges: pl.DataFrame) -> None:
    """Write what `neo4j_load` would, as the source "conceptnet". It appears whole or not at all."""
    require_new(folder)
    concepts = concepts_of(edges)
    source = describe(edges, len(concepts))
    ids = pl.int_range(len(concepts), eager=True)
    numbers = {f"{field}:long": getattr(source, field) for field in ("load", "concepts", "edges")}
    tables = {
        "nodes=Concept:Synapse": pl.DataFrame({":ID": ids, "name": concepts}),
        "nodes=SynapseSource": pl.DataFrame(
            {":ID": len(ids), "name": "conceptnet", "fingerprint": source.fingerprint}
            | {"format:long": FORMAT, **numbers}
        ),
        "relationships=ASSERTS": edges.select(
            pl.col("start").replace_strict(concepts, ids).alias(":START_ID"),
            pl.col("end").replace_strict(concepts, ids).alias(":END_ID"),
            "relation",
            pl.col("weight").alias("weight:double"),
            pl.lit(source.load).alias("load:long"),
        ),
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as name:
        draft = Path(name)
        # With ids that are the nodes' own numbers, the importer need not sort and match them.
        arguments = ["database", "import", "full", "neo4j", "--id-type=actual"]
        for number, (option, table) in enumerate(tables.items()):
            table.write_csv(draft / f"{number}.csv", quote_style="necessary")
            arguments.append(f"--{option}={number}.csv")
        run_admin("Importing into Neo4j", draft, arguments)
        (draft / "data").rename(folder / "data")
