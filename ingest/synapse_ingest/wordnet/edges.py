"""From WordNet's database files to edges.

``goose -HasSense-> goose.n.01 -KindOf-> ... -KindOf-> bird.n.01 -KnownAs-> bird``
"""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from synapse_common.errors import InputError
from synapse_graph.store import EDGE_COLUMNS
from synapse_ingest.downloads import Download
from synapse_ingest.wordnet.everyday import everyday_kinds

FILE_NAME = "WordNet-3.0.tar.gz"
URL = f"https://wordnetcode.princeton.edu/3.0/{FILE_NAME}"
ARCHIVE = Download("WordNet", FILE_NAME, 11_537_239, "synapse ingest --wordnet")
SHA256 = "640db279c949a88f61f851dd54ebbb22d003f8b90b85267042ef85a3781d3a52"
CREDIT = "WordNet 3.0 is copyright 2006 by Princeton University (https://wordnet.princeton.edu)."

_FILES = ("index.noun", "data.noun")
_MAX_FILE_BYTES = 1 << 27
# True to WordNet, but nobody calls a bicycle a container.
_LEFT_OUT = {("wheeled_vehicle.n.01", "container.n.01")}


def read_wordnet(path: Path) -> pl.DataFrame:
    """The edges of the nouns in a folder of database files, or in its archive. Names are left out.

    A `HasSense` edge weighs 1 for a word's commonest sense, 1/2 for the next, and so on.
    """
    try:
        index, data = (list(_entries(text)) for text in _texts(path))
        edges = pl.DataFrame(list(_edges(index, data)), EDGE_COLUMNS, orient="row")
    except InputError:
        raise
    except (ValueError, LookupError, EOFError, tarfile.TarError) as error:
        raise InputError(f"The WordNet files in {path} are cut short or damaged.") from error
    if edges.is_empty():
        raise InputError(f"The WordNet files in {path} hold no nouns.")
    return edges


def _texts(path: Path) -> list[str]:
    if path.is_file() and tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            found = {
                name: file.read(_MAX_FILE_BYTES)
                for member in archive
                if (name := Path(member.name).name) in _FILES
                and (file := archive.extractfile(member))
            }
    else:
        folder = path.parent if path.name in _FILES else path
        files = (place / name for place in (folder / "dict", folder) for name in _FILES)
        found = {file.name: file.read_bytes() for file in files if file.is_file()}
    if len(found) < len(_FILES):
        raise InputError(
            f"{path} does not hold WordNet's index.noun and data.noun. Name their folder, such as "
            "/usr/share/wordnet, or give --wordnet alone to download them."
        )
    return [found[name].decode() for name in _FILES]


def _entries(text: str) -> Iterator[list[str]]:
    """The fields of each line before its gloss. The licence's lines begin with a space."""
    return (line.partition("|")[0].split() for line in text.splitlines() if line[:1].strip())


def _edges(index: list[list[str]], data: list[list[str]]) -> Iterator[tuple[str, str, str, float]]:
    senses = {fields[0]: fields[-int(fields[2]) :] for fields in index}
    names, parents = {}, {}
    for offset, _, _, count, word, *rest in data:
        names[offset] = f"{word.lower()}.n.{senses[word.lower()].index(offset) + 1:02}"
        pointers = rest[2 * int(count, 16) :]
        targets = list(zip(pointers[::4], pointers[1::4], strict=True))
        if all(symbol != "@i" for symbol, _ in targets):
            parents[offset] = [target for symbol, target in targets if symbol == "@"]
    for word, offsets in senses.items():
        common = [offset for offset in offsets if names[offset] and offset in parents]
        yield from ((word, "HasSense", names[o], 1 / rank) for rank, o in enumerate(common, 1))
    for offset, above in parents.items():
        pairs = {(names[offset], names[parent]) for parent in above} - _LEFT_OUT
        yield from ((sense, "KindOf", parent, 1.0) for sense, parent in sorted(pairs))
    present = set(names.values())
    for word, kind in everyday_kinds().items():
        yield from ((sense, "KnownAs", word, 1.0) for sense in kind.senses if sense in present)
