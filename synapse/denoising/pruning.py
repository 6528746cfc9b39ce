"""Equations 2-4: prune a trial's keywords by their links in the graph, and find facts."""

from collections.abc import Sequence

from synapse.denoising.facts import fact
from synapse.keywords.text import lemma
from synapse.records import Record
from synapse.settings import Settings
from synapse_graph.names import concept_name
from synapse_graph.reader import Links, Snapshot

Candidates = dict[str, str]  # concept name to the user's spelling, best first


def match_concepts(
    graph: Snapshot, keyword_lists: Sequence[Sequence[str]]
) -> tuple[list[Candidates], set[str]]:
    """Each trial's candidates, and which of their names are in the graph.

    A keyword that is not in the graph is tried by its lemma. A repeat counts at its best rank.
    """
    names = {word: concept_name(word) for word in {w for words in keyword_lists for w in words}}
    known = graph.known(names.values())
    lemmas = {word: lemma_of(name) for word, name in names.items() if name not in known}
    known |= graph.known(lemmas.values())
    names |= {word: name for word, name in lemmas.items() if name in known}

    trials: list[Candidates] = [{} for _ in keyword_lists]
    for candidates, words in zip(trials, keyword_lists, strict=True):
        for word in words:
            candidates.setdefault(names[word], word)
    return trials, known


def denoise(
    graph: Snapshot, keyword_lists: Sequence[Sequence[str]], settings: Settings
) -> list[Record]:
    """The `kept`, `dropped`, `unknown`, `degree` and `facts` of each list of keywords."""
    relations = graph.relations(settings.fact_relations)
    trials, known = match_concepts(graph, keyword_lists)
    in_graph = [[name for name in trial if name in known] for trial in trials]
    links = graph.links(in_graph, relations if settings.max_facts else ())
    return [_prune(*pair, known, settings) for pair in zip(trials, links, strict=True)]


def reason(record: Record, word: str) -> str:
    """Why a word of a record was kept or dropped."""
    if record["degree"][word]:
        return "linked"
    state = "not in the graph" if word in record["unknown"] else "isolated"
    return f"{state}, but protected" if word in record["kept"] else state


def _prune(trial: Candidates, links: Links, known: set[str], settings: Settings) -> Record:
    """Equation 3: a word stays if it has a neighbour, or is among the first m."""
    protected = len(trial) if settings.method == "none" else settings.protected
    kept = {*list(trial)[:protected], *links.degree}
    return Record(
        kept=[word for name, word in trial.items() if name in kept],
        dropped=[word for name, word in trial.items() if name not in kept],
        unknown=[word for name, word in trial.items() if name not in known],
        degree={word: links.degree.get(name, 0) for name, word in trial.items()},
        facts=[fact(*edge, trial) for edge in links.facts[: settings.max_facts]],
    )


def lemma_of(name: str) -> str:
    """Only a phrase's last word inflects: ``running_shoes`` is ``running_shoe``."""
    rest, joint, last = name.rpartition("_")
    return rest + joint + lemma(last) if last else name
