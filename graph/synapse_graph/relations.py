"""How a relation is spelled in the graph."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from synapse_common.errors import InputError

_STANDARD = """Antonym AtLocation CapableOf Causes CausesDesire CoOccursWith CreatedBy DefinedAs
    DerivedFrom Desires DistinctFrom Entails EtymologicallyDerivedFrom EtymologicallyRelatedTo
    ExternalURL FormOf HasA HasContext HasFirstSubevent HasLastSubevent HasPrerequisite HasProperty
    HasSubevent InstanceOf IsA LocatedNear MadeOf MannerOf MotivatedByGoal NotCapableOf NotDesires
    NotHasProperty NotUsedFor ObstructedBy PartOf ReceivesAction RelatedTo SimilarTo SymbolOf
    Synonym UsedFor""".split()  # noqa: SIM905

SHARED_TYPE = "ASSERTS"  # of the relations that cannot have a type of their own
MAX_TYPES = 256  # each slows the embedded engine, and Neo4j never frees one
# Such a name cannot leave its backticks, and is no other table's or database's to Ladybug.
_TYPE_NAME = re.compile(rf"(?i)(?!(Concept|{SHARED_TYPE})$)[^`\\.]{{1,100}}")


def typed_relations(counts: Iterable[Sequence[Any]]) -> list[str]:
    """Of a source's (relation, number of edges), the relations that get a relationship type."""
    ranked = sorted((name not in _STANDARD, -edges, name) for name, edges in counts)
    return [n for *_, n in ranked if _TYPE_NAME.fullmatch(n) and n.isprintable()][:MAX_TYPES]


def bare_relation(name: str) -> str:
    """``/r/AtLocation`` is ``AtLocation``."""
    return re.sub(r"(?i)^/?r/", "", normalize("NFC", name).strip()).strip("/ ")


@lru_cache(maxsize=256)
def relation_key(name: str) -> str:
    """What all spellings share: ``/r/AtLocation``, ``at location`` and ``AT_LOCATION``."""
    return re.sub(r"[\s_-]", "", bare_relation(name)).lower()


def spellings(relations: Iterable[str] = ()) -> dict[str, str]:
    """The standard relations and these others, by their keys."""
    return {relation_key(name): name for name in (*relations, *_STANDARD)}


_STANDARD_SPELLINGS = spellings()


def match_relations(names: Iterable[str], in_graph: Callable[[], Iterable[str]]) -> list[str]:
    """`names` as the graph spells them. A standard one is known even to a graph that lacks it."""
    keys = {relation_key(name): name for name in names}
    if keys.keys() <= _STANDARD_SPELLINGS.keys():
        return [_STANDARD_SPELLINGS[key] for key in keys]
    known = [(relation_key(name), name) for name in sorted({*_STANDARD, *in_graph()})]
    by_key, wanted = dict(known), set()
    for key, name in keys.items():
        parts = [key] if key in by_key else list(map(relation_key, name.split()))
        if not by_key.keys() >= set(parts):
            raise _unknown(name, by_key)
        wanted.update(parts)
    return [name for key, name in known if key in wanted]


def _unknown(name: str, known: dict[str, str]) -> InputError:
    from difflib import get_close_matches

    near = [known[key] for key in get_close_matches(relation_key(name), known, cutoff=0)]
    return InputError(
        f"There is no relation {name!r:.60}, in ConceptNet or in this graph. "
        f"The nearest are {', '.join(near)}."
    )
