"""Named sources and the spelling of relations, on both engines."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest

from synapse import InputError, Pipeline
from synapse.explain.explanation import explain

DUMP = "".join(
    f'/a/[]\t/r/{relation}\t/c/en/{start}\t/c/en/{end}\t{{"weight": 2.0}}\n'
    for relation, start, end in [
        ("AtLocation", "dog", "park"),
        ("AtLocation", "fish", "sea"),
        ("UsedFor", "ball", "play"),
    ]
)
WORDS = ["dog", "park", "fish", "sea", "face", "n170", "cat"]
CREDIT = "CC BY-SA"


def save(name, *edges):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(["relation,start,end,weight", *edges]))
    return name


def sizes(cli):
    contents = json.loads(cli("status", "--json").out)["graph"]["contents"]
    return {name: source["edges"] for name, source in contents.items()}


def facts(**settings):
    with Pipeline() as pipeline:
        (record,) = pipeline.replace(**settings).denoise([WORDS])
    return [(f["start"], f["relation"], f["end"], f["weight"]) for f in record["facts"]]


@pytest.fixture(autouse=True)
def files(home):
    Path("dump.csv.gz").write_bytes(gzip.compress(DUMP.encode()))
    save("my-edges.csv", "PartOf,face,cat,1", "elicits,face,n170,4")


def test_own_edges_add_to_conceptnet_and_replace_only_themselves(graph_engine, cli):
    assert CREDIT in cli("ingest", "dump.csv.gz").err
    said = cli("ingest", "my-edges.csv").err
    assert "Added the source my-edges: 2 edges" in said
    assert CREDIT not in said
    assert [fact[0] for fact in facts()] == ["dog", "fish", "face"]
    listed = cli("status").out
    assert "conceptnet: 3 edges" in listed
    assert f"my-edges: 2 edges among 3 concepts, from {Path.cwd() / 'my-edges.csv'}" in listed

    assert "Replaced" in cli("ingest", save("my-edges.csv", "PartOf,n170,face,1")).err
    assert sizes(cli) == {"conceptnet": 3, "my-edges": 1}
    assert [fact[0] for fact in facts()] == ["dog", "fish", "n170"]


def test_removing_sources_leaves_the_rest_and_nothing_of_them(graph_engine, cli, home, request):
    cli("ingest", "dump.csv.gz", "my-edges.csv")
    assert "It has: conceptnet, my-edges" in cli("ingest", "--remove", "mine", status=1).err
    assert "3 edges" in cli("ingest", "--remove", "ConceptNet").out
    assert facts() == [("face", "PartOf", "cat", 1)]
    assert json.loads(cli("status", "--json").out)["graph"]["state"] == "ready"
    cli("ingest", "--remove", "my-edges.csv")
    assert "Run `synapse ingest`" in cli("denoise", "dog", status=1).err
    if graph_engine == "neo4j":
        assert request.getfixturevalue("empty_neo4j")("RETURN COUNT { (:Concept) }") == [[0]]
    else:
        assert not list((home / "graph/data").iterdir())


def test_a_shared_edge_counts_once_at_its_highest_weight(graph_engine, cli):
    cli("ingest", "dump.csv.gz", "my-edges.csv")
    more = "at location,Dog,park,5", "AtLocation,fish,sea,0.5", "/r/Elicits,face,n170,1"
    cli("ingest", save("more.csv", *more))
    with Pipeline() as pipeline:
        explanation = explain(pipeline, WORDS)
    record = explanation["record"]
    weights = [(fact["start"], fact["weight"]) for fact in record["facts"]]
    assert weights == [("dog", 5), ("fish", 2), ("face", 1)]
    assert [edge["weight"] for edge in explanation["edges"]] == [5, 4, 2, 1]
    assert record["degree"] == dict.fromkeys(WORDS, 1) | {"face": 2}


def test_several_files_are_several_sources_unless_they_are_named(cli):
    pl.DataFrame(
        {"rel": ["/r/IsA"], "arg1": "/c/en/cat", "arg2": "/c/en/pet", "extra_info": "{}"}
    ).write_parquet("train-0.parquet")
    for _ in range(2):
        cli("ingest", "dump.csv.gz", "train-0.parquet", "my-edges.csv")
        assert sizes(cli) == {"conceptnet": 4, "my-edges": 2}
    assert CREDIT in cli("ingest", "dump.csv.gz", "my-edges.csv", "--name", "Both").err
    cli("ingest", "my-edges.csv", "--name", "both")
    assert sizes(cli) == {"conceptnet": 4, "my-edges": 2, "Both": 2}


def test_another_file_of_the_same_name_costs_no_edges(cli):
    cli("ingest", "dump.csv.gz", "my-edges.csv")
    other = save("other/My-Edges.tsv", "IsA,cat,pet,1")
    Path("sample.csv").write_text(DUMP.splitlines()[0])
    for file in (other, "sample.csv", save("conceptnet.csv", "IsA,cat,pet,1")):
        assert "Pass --name" in cli("ingest", file, status=1).err
    assert sizes(cli) == {"conceptnet": 3, "my-edges": 2}

    cli("ingest", Path("my-edges.csv").rename("other/my-edges.csv"))  # the same edges, moved
    cli("ingest", other, "--name", "my-edges")
    assert sizes(cli)["my-edges"] == 1
    cli("ingest", other, "other/my-edges.csv", "--name", "my-edges")
    cli("ingest", "other/my-edges.csv", other)
    assert sizes(cli)["my-edges"] == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["my-edges.csv", "--name", "Consensus"], "kept for the edges of --captions"),
        (["my-edges.csv", "--name", "WordNet"], "kept for the edges of --wordnet"),
        (["consensus.csv"], "kept for the edges of --captions"),
        (["my-edges.csv", "--name", " "], "cannot name a source"),
        (["my-edges.csv", "--name", "a\nb"], "cannot name a source"),
        (["my-edges.csv", "--remove", "x"], "either FILE or --remove"),
        (["--captions", "c.csv", "--name", "x"], "either --name or --captions"),
        (["--remove", "x"], "It is empty"),
        (["--repair"], "no graph"),
    ],
)
def test_slips_get_one_line(cli, arguments, cause):
    save("consensus.csv", "IsA,cat,pet,1")
    error = cli("ingest", *arguments, status=1).err
    assert (cause in error, error.count("\n"), sizes(cli)) == (True, 1, {})


def test_any_spelling_of_a_relation_gives_the_same_facts(graph_engine, cli):
    cli("ingest", "dump.csv.gz", "my-edges.csv", save("lab.csv", "/r/seen_with,cat,dog,3"))
    places = [("dog", "AtLocation", "park", 2), ("fish", "AtLocation", "sea", 2)]
    for spelling in ("atlocation", "/r/AtLocation", "at location", "AT_LOCATION,AtLocation,IsA"):
        assert facts(fact_relations=spelling) == places
    own = [("face", "elicits", "n170", 4), ("cat", "seen_with", "dog", 3)]
    for spelling in ("Elicits, seen with", ["/r/elicits", "SeenWith"], "elicits seen-with"):
        assert facts(fact_relations=spelling) == own
    assert facts(fact_relations=[]) == []
    for typo, meant in ("AtLocaton", "AtLocation"), ("UsedFor,elicit", "elicits"):
        with pytest.raises(InputError, match=f"no relation .* The nearest are {meant},"):
            facts(fact_relations=typo)
