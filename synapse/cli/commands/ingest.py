"""`synapse ingest`: fill the concept graph."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.errors import InputError, StoreError

if TYPE_CHECKING:
    from synapse.settings import Settings

Name = Annotated[
    str | None,
    Option(help="One source for all the files. [default: each file's name, or conceptnet]"),
]
Languages = Annotated[
    list[str] | None,
    Option(
        "--language", metavar="CODE", help="ConceptNet's to keep, as fr or en,ja. [default: en]"
    ),
]


def ingest(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE]...",
            help="The official dump, edge lists, or Parquet. None: download ConceptNet 5.7 and "
            "WordNet 3.0.",
        ),
    ] = None,
    name: Name = None,
    languages: Languages = None,
    wordnet: Annotated[
        bool,
        Option("--wordnet", help="Load WordNet's nouns, from the folder FILE or else by download."),
    ] = False,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Drop this source from the graph.")
    ] = None,
    repair: Annotated[
        bool, Option("--repair", help="Rebuild a damaged embedded graph from its own copies.")
    ] = False,
    captions: Annotated[
        Path | None, Option(help="Build SYMBOL's consensus graph from these captions instead.")
    ] = None,
    concepts: Annotated[int, Option(min=1, help="Concepts in the consensus graph.")] = 300,
) -> None:
    """Add ConceptNet or your own edges to the graph. Only a source of the same name is replaced."""
    from synapse.settings import Settings
    from synapse_common.messages import say

    jobs = {
        "--name" if wordnet or not files else "FILE": name is not None or (files and not wordnet),
        "--wordnet": wordnet,
        **{"--remove": remove, "--repair": repair, "--captions": captions},
    }
    if len(asked := [job for job, given in jobs.items() if given]) > 1:
        raise InputError(f"Give either {asked[0]} or {asked[1]}, each in a command of its own.")
    if languages and (other := {*asked} - {"FILE", "--name"}):
        raise InputError(f"--language is for files of edges, and does not go with {other.pop()}.")
    settings = Settings.load()
    if captions:
        _ingest_captions(settings, captions, concepts)
    elif wordnet:
        from synapse.stores.ingestion import ingest_wordnet

        if files and len(files) > 1:
            raise InputError("--wordnet takes one folder. Ingest other files by themselves.")
        print("\n".join(ingest_wordnet(settings, files[0] if files else None)))
    elif remove:
        from synapse.stores.ingestion import remove_sources

        for removed, source in remove_sources(settings, remove).items():
            print(f"Removed the source {removed}: {source.edges:,} edges.")
    elif repair:
        _repair(settings)
    else:
        from synapse.stores.ingestion import ingest_edges

        report, notes = ingest_edges(settings, files or (), name, languages or ())
        print(report, flush=True)
        say("\n".join(notes))


def _ingest_captions(settings: "Settings", captions: Path, concepts: int) -> None:
    from synapse.stores.graph import open_graph
    from synapse.symbol.ingest import ingest_captions

    with closing(open_graph(settings)) as graph:
        graph.sources()  # a server that is down must fail before the captions are read
        print(ingest_captions(captions, graph, concepts))


def _repair(settings: "Settings") -> None:
    from synapse.stores.ingestion import repair_graph

    kept, lost = repair_graph(settings)
    for name, source in kept.items():
        print(f"Rebuilt the source {name}: {source.edges:,} edges.")
    if lost:
        named = (f"{n} (from {s.origin})" if s.origin else n for n, s in lost.items())
        raise StoreError(
            f"No sound copy was left of {', '.join(named)}. The graph works without these edges. "
            "Run `synapse ingest` on their files to have them back."
        )
