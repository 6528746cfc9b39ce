"""`synapse ingest`: fill the concept graph."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synapse.errors import InputError


def ingest(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE]...",
            help="The official dump, edge lists, or Parquet. None: download ConceptNet 5.7.",
        ),
    ] = None,
    captions: Annotated[
        Path | None, Option(help="Build SYMBOL's consensus graph from these captions instead.")
    ] = None,
    concepts: Annotated[int, Option(min=1, help="Concepts in the consensus graph.")] = 300,
) -> None:
    """Load ConceptNet or your own edges into the graph, in place of those loaded before."""
    from synapse.settings import Settings

    settings = Settings.load()
    if captions is None:
        from synapse.ingestion import ingest_edges
        from synapse_ingest.download import CREDIT

        print(ingest_edges(settings, files or ()))
        print(CREDIT, file=sys.stderr)
    elif files:
        raise InputError("Give either FILE or --captions. Each leaves the other's edges alone.")
    else:
        from synapse.stores import open_graph
        from synapse.symbol.ingest import ingest_captions

        with closing(open_graph(settings)) as graph:
            graph.sources()  # a server that is down must fail before the captions are read
            print(ingest_captions(captions, graph, concepts))
