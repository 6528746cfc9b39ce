"""ConceptNet, or a user's own edges, into the graph store that the settings select."""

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
        if not paths:
            source = DownloadSettings.load()
            folder = settings.home / "downloads"
            paths = [download.download(source.conceptnet_url, source.conceptnet_sha256, folder)]
        edges, report = read_edges(paths)
        graph.replace("conceptnet", edges)
    return report
