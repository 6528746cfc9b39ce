"""ConceptNet, or a user's own edges, into the graph store that the settings select."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pydantic import Field

from synapse.settings import Settings, SynapseSettings
from synapse.stores import open_graph
from synapse_ingest import download
from synapse_ingest.conceptnet import Report, read_edges


class DownloadSettings(SynapseSettings):
    """Where ConceptNet is fetched from. Set them for a mirror."""

    conceptnet_url: str = download.URL
    conceptnet_sha256: str = Field(download.SHA256, pattern="^[0-9a-fA-F]{64}$")


def ingest_edges(settings: Settings, paths: Sequence[Path] = ()) -> Report:
    """Replace the graph's ConceptNet edges with those of `paths`, or of the official dump."""
    with closing(open_graph(settings)) as graph:
        graph.sources()  # a server that is down must fail now, not after the long read
        edges, report = read_edges(paths or [_official_dump(settings)])
        graph.replace("conceptnet", edges)
    return report


def import_into_new_neo4j(settings: Settings, folder: Path, paths: Sequence[Path] = ()) -> Report:
    """The same, for a local Neo4j in `folder` that has never been started."""
    from synapse_graph.neo4j_import import import_edges, require_new

    require_new(folder)
    edges, report = read_edges(paths or [_official_dump(settings)])
    print(f"Importing {len(edges):,} edges...", file=sys.stderr)
    import_edges(folder, edges)
    return report


def _official_dump(settings: Settings) -> Path:
    source = DownloadSettings.load()
    folder = settings.home / "downloads"
    return download.download(source.conceptnet_url, source.conceptnet_sha256, folder)
