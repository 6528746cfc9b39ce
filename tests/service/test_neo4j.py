"""A real Neo4j besides decoding: starting it, pasted Cypher, Browser and py2neo."""

import re
import socket
from pathlib import Path

import py2neo
import pytest
from playwright.sync_api import expect

from synapse.errors import InputError, StoreError
from synapse.explain_py2neo import to_py2neo
from synapse.pipeline import Pipeline
from synapse_graph.neo4j.local import LocalNeo4j, free_port, missing_tool
from synapse_graph.queries import query_text

MANUAL = (Path(__file__).parents[2] / "docs/neo4j.md").read_text(encoding="utf-8")
FIVE = re.findall(r"(?s)```cypher\n(.*?)```", MANUAL)


def paste(cypher, text):
    """Run a query with its `:param` lines, whose values the server evaluates, as for Browser."""
    lines = re.findall(r"^:param (\w+) => (.*);$", text, re.MULTILINE)
    parameters = {name: cypher(f"RETURN {value}")[0][0] for name, value in lines}
    return parameters, cypher(re.sub(r"^:param.*", "", text, flags=re.MULTILINE), **parameters)


def test_the_printed_cypher_gives_the_answer(empty_neo4j, sample, cli):
    odd = ['a"b', "it's\\u0022\\", "x}]=>猫", "y\x1b"]
    printed = cli("explain", "moss", "forest", "clock", *odd, "--cypher").out
    results = [paste(empty_neo4j, block) for block in printed.split("\n\n")]
    assert set(results[0][0]["words"]) == {"moss", "forest", "clock", *odd}
    assert sorted(results[0][1]) == [["clock"], ["forest"], ["moss"]]
    assert any(row[-4:] == ["moss", "AtLocation", "forest", 1.5] for row in results[-1][1])


def test_cypher_printed_for_one_store_runs_on_another(sample, cli, request):
    printed = cli("explain", "moss", "forest", "--cypher").out  # on the embedded engine
    cypher = request.getfixturevalue("empty_neo4j")
    cli("ingest", sample.EDGES)
    assert paste(cypher, printed.split("\n\n")[-1])[1] == [
        ["0", "moss", "AtLocation", "forest", 1.5]
    ]


def test_browser_draws_names_and_relations(empty_neo4j, neo4j_server, sample, cli, tab):
    def run(text):
        frames = tab.get_by_test_id("frame").count()  # Browser keeps 15 at most
        tab.locator("#monaco-main-editor").click()
        tab.keyboard.insert_text(text.strip())
        tab.get_by_test_id("editor-Run").click()
        expect(tab.get_by_test_id("frame")).to_have_count(frames + 1)
        frame = tab.get_by_test_id("frame").first
        if text.startswith(":param"):
            expect(frame.get_by_title("Status: success")).to_have_count(text.count(";"))
        return frame

    def drawn(frame, kind):
        frame.locator("g.node").first.wait_for()
        return sorted(text.strip() for text in frame.locator(f"g.{kind}").all_text_contents())

    Path("lab.csv").write_text("relation,start,end,weight\nAtLocation,mushroom,forest,3")
    cli("ingest", "lab.csv")  # an edge that the sample has too
    tab.goto(neo4j_server.browser_url)
    tab.get_by_test_id("username").fill("neo4j")
    tab.get_by_test_id("password").fill(neo4j_server.password)
    tab.get_by_test_id("connect").click()
    tab.get_by_text("Connection credentials are").wait_for()

    steps = cli(
        "explain", "mushroom", "forest", "moss", "--min-weight", 2, "-m", 1, "--browser"
    ).out
    *_, frame = map(run, steps.strip().split("\n\n"))
    assert drawn(frame, "node") == ["forest", "moss", "mushroom"]
    assert drawn(frame, "relationship") == ["AtLocation"]  # not the lighter one from moss
    for word, fill in {"mushroom": "#FDECCB", "forest": "#DCEBF7", "moss": "#E3E7EB"}.items():
        circle = frame.locator("g.node", has_text=word).locator("circle.b-outline")
        expect(circle).to_have_attribute("fill", fill)

    run(":param word => 'piano';\n:param limit => 2;")
    frame = run(query_text("browser_neighbourhood"))
    assert drawn(frame, "node") == ["key", "music", "piano"]
    assert drawn(frame, "relationship") == ["PartOf", "UsedFor"]

    assert drawn(run(FIVE[2]), "node") == ["dog", "grass", "park"]


def test_the_manuals_five_queries_run_after_any_ingest(graph_engine, sample, load_wordnet, cli):
    load_wordnet(["dog"])
    cli("ingest", sample.EDGES)
    with Pipeline() as pipeline:
        places, *drawings, relations = (list(pipeline.query(query)) for query in FIVE)
    assert (places, len(drawings), all(drawings)) == ([{"place": "park", "weight": 2}], 3, True)
    assert {"relation": "UsedFor", "edges": 4} in relations


def test_a_claims_words_flow_up_by_their_common_senses(empty_neo4j, sample, load_wordnet, cli):
    load_wordnet(["cat", "dog"])
    Path("own.csv").write_text("relation,start,end\nIsA,mog,mammal")
    cli("ingest", "own.csv")
    query = query_text("browser_claim")
    rows = empty_neo4j(query, words=["cat", "mog"], kind="mammal", sources=["wordnet", "own"])
    ways = {word["name"]: [node["name"] for node in rest.nodes] for word, _, rest in rows}
    assert (ways["cat"][0], ways["cat"][-1], ways["mog"]) == ("cat.n.01", "mammal", ["mammal"])


def test_marks_replace_the_last_trials_and_keep_no_concept_alive(empty_neo4j, sample, cli):
    for words in ["dog", "park"], ["clock", "moss", "forest", "boat"]:
        paste(empty_neo4j, cli("explain", *words, "-m", 1, "--browser").out.split("\n\n")[2])
    marked = "MATCH (c:Concept) WHERE size(labels(c)) > 2 RETURN c.name, labels(c)"
    assert {name: ({*all} - {"Concept", "Synapse"}).pop() for name, all in empty_neo4j(marked)} == {
        **{"clock": "SynapseProtected", "boat": "SynapseDropped"},
        **{"moss": "SynapseKept", "forest": "SynapseKept"},
    }
    cli("ingest", "--remove", "edges")
    assert empty_neo4j("MATCH (c:Concept) RETURN c") == []


@pytest.mark.parametrize("query", ["browser_subgraph", "browser_neighbourhood"])
def test_browsers_queries_read_every_source_and_a_shared_edge_once(empty_neo4j, cli, query):
    Path("a.csv").write_text("relation,start,end,weight\nPartOf,leaf,tree,2\nPartOf,tree,leaf,1")
    Path("b.csv").write_text("relation,start,end,weight\nPartOf,leaf,tree,4\nIsA,leaf,green,3")
    cli("ingest", "a.csv", "b.csv")
    _, rows = paste(empty_neo4j, re.sub(r"// (:param .*)", r"\1", query_text(query)))
    assert sorted(edge["weight"] for _, edge, _ in rows if edge) == [1, 3, 4]


def test_py2neo_saves_a_subgraph_beside_the_store(empty_neo4j, neo4j_server, sample):
    graph = py2neo.Graph(neo4j_server.uri, auth=("neo4j", neo4j_server.password))
    with Pipeline() as pipeline:
        graph.create(to_py2neo(pipeline.replace(protected=0), "moss, forest, clock"))
    graph.service.connector.close()
    saved = "MATCH (a:Keyword)-[edge]->(b) RETURN a.word, type(edge), b.word, edge.weight"
    assert empty_neo4j(saved) == [["moss", "AtLocation", "forest", 1.5]]
    assert empty_neo4j("MATCH (a:Keyword {status: 'dropped'}) RETURN a.word") == [["clock"]]
    assert empty_neo4j("MATCH (a:Concept {name: 'moss'}) RETURN count(a)") == [[1]]


def test_the_command_names_what_is_in_its_way(neo4j_server, cli, home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in cli("neo4j", "--bolt-port", port, status=1).err
        Path("a.csv").write_text("relation,start,end\nIsA,dog,pet")
        error = cli("neo4j", "--ingest", "a.csv", "--bolt-port", port, status=1).err
        assert (error.count("\n"), (home / "neo4j/data").exists()) == (1, False)
    password = home / "neo4j" / "password"
    assert (len(password.read_text()), password.stat().st_mode & 0o077) == (32, 0)
    with pytest.raises(InputError, match="8 or more"):
        LocalNeo4j(home / "other", "short", free_port()).start()
    monkeypatch.setenv("PATH", "")
    assert "Java" in missing_tool()
    ports = "--bolt-port", free_port(), "--http-port", free_port()
    assert "Java" in cli("neo4j", *ports, status=1).err


def test_a_second_server_leaves_the_running_ones_files_alone(neo4j_server):
    configuration = (neo4j_server.folder / "conf/neo4j.conf").read_text()
    with pytest.raises(StoreError, match="already running"):
        LocalNeo4j(neo4j_server.folder, neo4j_server.password).start()
    assert (neo4j_server.folder / "conf/neo4j.conf").read_text() == configuration
    assert "Started." in neo4j_server.log.read_text()
