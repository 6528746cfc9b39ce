"""What kinds of thing the concepts are, by WordNet and by the user's own IsA edges."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from synapse_graph.store import WORDNET, Rows, Source, holds_conceptnet

SHARES = 1_000_000  # in a whole; `kind_sums.cypher` knows it too
MAX_MIXED_EDGES = 10_000


class Sense(NamedTuple):
    name: str  # such as goose.n.01
    weight: float  # 1 over its rank
    kinds: list[str]  # nearest first


class Member(NamedTuple):
    """A concept for `kind_sums`."""

    senses: list[str]
    kinds: list[str]  # besides those that its senses lead to
    shares: list[int]  # for each trial, its number * (SHARES + 1) + its probability * SHARES


@dataclass(frozen=True)
class Taxonomy:
    """Of the graph as it stands between two ingests."""

    run: Callable[..., Rows]  # `GraphStore.run`
    sources: Mapping[str, Source]

    @property
    def givers(self) -> list[str]:
        """The sources that give kinds. A large one with other relations too is common sense."""
        return sorted(
            name
            for name, source in self.sources.items()
            if name == WORDNET
            or (
                "IsA" in source.relations
                and (len(source.relations) == 1 or source.edges <= MAX_MIXED_EDGES)
                and not holds_conceptnet({name: source})
            )
        )

    def senses(self, words: Iterable[str]) -> dict[str, list[Sense]]:
        """The senses of each word that WordNet has, commonest first."""
        found: dict[str, dict[str, Sense]] = defaultdict(dict)
        if WORDNET in self.sources:
            rows = self.run("senses", words=sorted(words), loads=[self.sources[WORDNET].load])
            for word, name, weight, kind, _ in rows:
                sense = found[word].setdefault(name, Sense(name, weight, []))
                sense.kinds.extend([kind] if kind else [])
        return {word: list(senses.values()) for word, senses in found.items()}

    def stated_kinds(self, words: Iterable[str]) -> dict[str, list[str]]:
        """All that the user's IsA edges lead to from each word that has one, nearest first."""
        words, above = list(words), dict[str, set[str]]()
        asked = set(words) if self._own_loads else set()
        while asked:
            above |= {word: set() for word in asked}
            for word, kind in self.run("stated_kinds", words=sorted(asked), loads=self._own_loads):
                above[word].add(kind)
            asked = set().union(*above.values()) - above.keys()

        def reached(word: str) -> list[str]:
            found = [word]
            for kind in found:
                found += sorted(above[kind].difference(found))
            return found[1:]

        return {word: reached(word) for word in words if above.get(word)}

    def kind_sums(
        self, members: Sequence[Member], least: float
    ) -> Iterator[tuple[str, int, float]]:
        """Each (kind, trial, probability) where the probability is `least` or more."""
        above = defaultdict[str, set[str]](set)
        senses = sorted({sense for member in members for sense in member.senses})
        if senses and WORDNET in self.sources:
            for sense, kind in self.run("kinds", words=senses, loads=[self.sources[WORDNET].load]):
                above[sense].add(kind)
        given = [
            {"kinds": sorted(kinds), "shares": member.shares}
            for member in members
            if (kinds := {*member.kinds}.union(*(above[sense] for sense in member.senses)))
        ]
        rows = self.run("kind_sums", members=given, least=round(least * SHARES)) if given else []
        return ((kind, int(trial), int(total) / SHARES) for kind, trial, total in rows)

    @property
    def _own_loads(self) -> list[int]:
        return [self.sources[name].load for name in self.givers if name != WORDNET]
