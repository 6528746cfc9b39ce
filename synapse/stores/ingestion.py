"""ConceptNet, WordNet or a user's own edges, into the graph store that the settings select."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from synapse.errors import InputError, SynapseError
from synapse.settings import Settings, SynapseSettings, split_at_commas
from synapse.stores.graph import open_graph
from synapse_common.messages import say, warn
from synapse_graph.relations import spellings
from synapse_graph.store import (
    CONCEPTNET,
    CONSENSUS,
    READ_ON_REQUEST,
    WORDNET,
    NewSource,
    Source,
    fingerprint,
    holds_conceptnet,
)
from synapse_ingest.conceptnet import download
from synapse_ingest.conceptnet.edges import ENGLISH, EdgeFile, Report, merge_files, read_file
from synapse_ingest.downloads import download as fetch
from synapse_ingest.wordnet import edges as wordnet

_MAX_NAME_LENGTH = 255
_SUFFIXES = re.compile(r"(?i)(?<=.)(\.(csv|tsv|txt|parquet))?(\.gz)?$")


class DownloadSettings(SynapseSettings):
    """Where ConceptNet and WordNet are fetched from. Set them for a mirror."""

    conceptnet_url: str = download.URL
    conceptnet_sha256: str = Field(download.SHA256, pattern="^[0-9a-fA-F]{64}$")
    wordnet_url: str = wordnet.URL
    wordnet_sha256: str = Field(wordnet.SHA256, pattern="^[0-9a-fA-F]{64}$")


class Ingested(NamedTuple):
    report: Report  # of all the files together
    notes: list[str]  # what became of each source, and any credit that is owed


def ingest_edges(
    settings: Settings,
    paths: Sequence[Path] = (),
    name: str | None = None,
    languages: Sequence[str] = (),
) -> Ingested:
    """Add or replace the source `name`, or else a source for each file. No file: the download."""
    with closing(open_graph(settings)) as graph:
        present = graph.sources()  # a server that is down must fail now, not after the long read
        added, report = _read_sources(settings, paths, name, languages, present)
        graph.update(added)
    return Ingested(report, _notes(added, present))


def ingest_wordnet(settings: Settings, path: Path | None = None) -> list[str]:
    """Add or replace WordNet, from a folder of its database files or else by download."""
    with closing(open_graph(settings)) as graph:
        present = graph.sources()
        graph.update(added := {WORDNET: _wordnet(settings, path)})
    return _notes(added, present)


def import_into_new_neo4j(
    settings: Settings,
    folder: Path,
    paths: Sequence[Path] = (),
    name: str | None = None,
    languages: Sequence[str] = (),
) -> Ingested:
    """The same, for a local Neo4j in `folder` that has never been started."""
    from synapse_graph.neo4j.offline_import import import_sources, require_new

    require_new(folder)
    added, report = _read_sources(settings, paths, name, languages, {})
    say(f"Importing {report.kept:,} edges...")
    import_sources(folder, added)
    return Ingested(report, _notes(added, {}))


def remove_sources(settings: Settings, names: Sequence[str]) -> dict[str, Source]:
    """Drop these sources from the graph, and return what they were."""
    with closing(open_graph(settings)) as graph:
        present, removed = graph.sources(), {}
        for given in names:
            if (name := _source_name(given, present)) not in present:
                listed = f"It has: {', '.join(sorted(present))}." if present else "It is empty."
                raise InputError(f"The graph has no source named {given}. {listed}")
            removed[name] = present[name]
        graph.update({}, removed)
    return removed


def repair_graph(settings: Settings) -> tuple[dict[str, Source], dict[str, Source]]:
    """Rebuild the embedded graph. Returns the sources that it holds, and those that were lost."""
    from synapse_graph.embedded.graph import EmbeddedGraph

    with closing(open_graph(settings)) as graph:
        if not isinstance(graph, EmbeddedGraph):
            raise InputError("--repair is for the embedded graph, and SYNAPSE_NEO4J_URI is set.")
        if not graph.sources():
            raise InputError(f"There is no graph in {graph.location}. Run `synapse ingest`.")
        lost = graph.repair()
        return graph.sources(), lost


def _read_sources(
    settings: Settings,
    paths: Sequence[Path],
    name: str | None,
    languages: Sequence[str],
    present: Mapping[str, Source],
) -> tuple[dict[str, NewSource], Report]:
    codes = _language_codes(languages)
    # Other languages get a name of their own, so that they never cost the English edges.
    conceptnet = CONCEPTNET if codes == ENGLISH else "-".join([CONCEPTNET, *codes])
    if name is not None or not paths:
        name = _writable_name(conceptnet if name is None else name, present)
    files: dict[str, list[EdgeFile]] = defaultdict(list)
    absent = set(codes) - set(ENGLISH)  # plain words name no language
    for file in (read_file(path, codes) for path in paths or [_official_dump(settings)]):
        absent -= file.languages
        default = conceptnet if file.is_conceptnet else file.path.absolute().name
        files[name or _writable_name(default, [*files, *present])].append(file)
    if absent:
        raise InputError(
            f"No edge has a concept that begins /c/{min(absent)}/, so the graph is unchanged. "
            "--language takes ConceptNet's codes, such as de, and plain words need none."
        )

    # One spelling of a relation across the sources, so that an edge they share counts once.
    known = spellings(r for other, s in present.items() if other not in files for r in s.relations)
    added, report = {}, Report()
    for source in list(files):
        group = files.pop(source)  # so that the unmerged edges are freed
        is_conceptnet = not paths or any(file.is_conceptnet for file in group)
        added[source] = NewSource(
            merge_files(group, known, report), _origin([file.path for file in group]), is_conceptnet
        )
        if name is None and source in present:
            _refuse_another_file(source, present[source], added[source])
    if not paths:
        try:
            added[WORDNET] = _wordnet(settings, None)
        except SynapseError as error:
            warn(f"ConceptNet is loaded without WordNet, which only claims of kinds need. {error}")
    return added, report


def _language_codes(given: Sequence[str]) -> tuple[str, ...]:
    codes = sorted({code.lower() for code in split_at_commas(given)})
    if wrong := [code for code in codes if not re.fullmatch(r"[a-z]{2,3}(-[a-z]+)*", code)]:
        raise InputError(f"--language takes codes, such as fr or en,ja, not {wrong[0]!r:.40}.")
    return tuple(codes) or ENGLISH


def _wordnet(settings: Settings, path: Path | None) -> NewSource:
    mirror, folder = DownloadSettings.load(), settings.home / "downloads"
    path = path or fetch(wordnet.ARCHIVE, mirror.wordnet_url, mirror.wordnet_sha256, folder)
    return NewSource(wordnet.read_wordnet(path), _origin([path]))


def _origin(files: Sequence[Path]) -> str:
    paths = ", ".join(sorted({str(file.resolve()) for file in files}))
    return "".join(character if character.isprintable() else "?" for character in paths)


def _source_name(given: str, known: Collection[str]) -> str:
    """``data/My-Edges.csv.gz`` is ``My-Edges``, or a known name that differs only in case."""
    if given in known:
        return given
    name = _SUFFIXES.sub("", Path(given.strip()).name, count=1)
    same = (n for n in (*known, CONCEPTNET, *READ_ON_REQUEST) if n.casefold() == name.casefold())
    return next(same, name)


def _writable_name(given: str, known: Collection[str]) -> str:
    name = _source_name(given, known)
    if name in READ_ON_REQUEST:
        option = "--captions" if name == CONSENSUS else f"--{name}"
        raise InputError(
            f"The name {name} is kept for the edges of {option}. Give another with --name."
        )
    if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"{given!r:.60} cannot name a source. Give plain text with --name.")
    return name


def _refuse_another_file(name: str, old: Source, new: NewSource) -> None:
    """Two files can come by one name by chance, and neither may then cost the other its edges."""
    # A source of format 1 has no origin, so only its size tells it from a mere sample.
    is_same = old.origin == new.origin if old.origin else 2 * len(new.edges) >= old.edges
    if not is_same and fingerprint(new.edges) != old.fingerprint:
        raise InputError(
            f"The source {name} holds {old.edges:,} edges from {old.origin or 'another file'}, "
            f"which the {len(new.edges):,} of {new.origin} would replace. "
            "Pass --name with that name to replace them, or with another to keep both."
        )


def _notes(added: Mapping[str, NewSource], present: Mapping[str, Source]) -> list[str]:
    notes = [
        f"Replaced the source {name}: {len(new.edges):,} edges, from {present[name].edges:,}."
        if name in present
        else f"Added the source {name}: {len(new.edges):,} edges."
        for name, new in added.items()
    ]
    if others := sorted(present.keys() - added.keys()):
        notes.append(f"Other sources, unchanged: {', '.join(others)}.")
    return (
        notes + [download.CREDIT] * holds_conceptnet(added) + [wordnet.CREDIT] * (WORDNET in added)
    )


def _official_dump(settings: Settings) -> Path:
    source = DownloadSettings.load()
    folder = settings.home / "downloads"
    return fetch(download.DUMP, source.conceptnet_url, source.conceptnet_sha256, folder)
