"""Kinds, on both engines."""

from pathlib import Path

import pytest

from synapse import Pipeline
from synapse_graph.taxonomy import SHARES, Member
from synapse_ingest.wordnet.everyday import everyday_kinds

pytestmark = pytest.mark.usefixtures("graph_engine")


def ask(question):
    with Pipeline() as pipeline:
        return pipeline.reader.read_kinds(question)


def shares(*probabilities):
    return [trial * (SHARES + 1) + round(p * SHARES) for trial, p in enumerate(probabilities)]


def test_each_sense_leads_to_its_everyday_kinds(load_wordnet):
    load_wordnet(["crane", "jeep"])
    senses = ask(lambda taxonomy: taxonomy.senses(["crane", "jeep", "xyzzy"]))
    assert [(sense.name, sense.weight) for sense in senses["crane"]] == [
        ("crane.n.04", 1),
        ("crane.n.05", 0.5),
    ]
    assert senses["crane"][1].kinds == ["aquatic_bird", "bird", "animal", "living_thing"]
    assert "car" in senses["jeep"][0].kinds
    assert "container" not in senses["jeep"][0].kinds
    assert "xyzzy" not in senses


def test_a_kind_sums_each_member_once(load_wordnet):
    load_wordnet(["goose", "gull", "dog"])  # a dog is an animal by two paths
    members = [
        Member(["goose.n.01"], [], shares(0.4, 0)),
        Member(["gull.n.02"], ["pest"], shares(0.35, 0)),
        Member(["dog.n.01"], [], shares(0.05, 1)),
        Member([], ["pest"], shares(0.2, 0)),
    ]
    sums = {(k, trial): p for k, trial, p in ask(lambda graph: list(graph.kind_sums(members, 0.5)))}
    assert (sums["bird", 0], sums["animal", 0], sums["pest", 0]) == (0.75, 0.8, 0.55)
    assert sums["animal", 1] == sums["dog", 1] == 1
    assert ("mammal", 0) not in sums


def test_only_a_users_own_sources_state_kinds(cli):
    Path("mine.csv").write_text("relation,start,end\nIsA,hoodie,top\nIsA,top,wear\nIsA,wear,top\n")
    Path("other.csv").write_text("relation,start,end\nIsA,hoodie,crow\n")
    cli("ingest", "other.csv", "--name", "conceptnet")
    assert ask(lambda taxonomy: taxonomy.givers) == []
    cli("ingest", "mine.csv")
    assert ask(lambda graph: graph.stated_kinds(["hoodie", "crow"])) == {"hoodie": ["top", "wear"]}
    members = [Member([], ["top"], shares(0.6))]
    assert ask(lambda graph: list(graph.kind_sums(members, 0.5))) == [("top", 0, 0.6)]


def test_wordnet_changes_nothing_in_equations_2_to_4(cli, sample, load_wordnet):
    words = ["dog", "grass", "goose", "bird", "goose.n.01", "piano", "ball", "park"]
    before = cli("denoise", *words, "--json").out
    load_wordnet(words)
    assert cli("denoise", *words, "--json").out == before


def test_every_everyday_kind_is_in_wordnet(wordnet_edges):
    known = wordnet_edges.filter(relation="KnownAs").select("end", "start").rows()
    assert {*known} == {(word, s) for word, kind in everyday_kinds().items() for s in kind.senses}
