"""Wrote the files beside it. Run it with version 0.1.0 (commit ab8ddfc), in an empty folder.

The edges are the made-up sample's, a few with awkward relations, and co-occurrence edges.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import neo4j
from synapse_graph.local_neo4j import LocalNeo4j

import synapse.sample

HERE = Path(__file__).parent
OWN = "elicits,face,n170,4\nConcept,face,dog,1\nsee.also,face,cat,2\nit`s,cat,dog,1\n"
CAPTIONS = ["A brown dog runs on the grass.", "A small cat sleeps on a sofa."] * 20
KEYWORDS = [
    ["mushroom", "forest", "moss", "clock", "cap", "stem", "zzz"],
    ["face", "n170", "dog", "cat", "grass", "sofa", "park", "mine", "stale"],
]
SETTINGS = [{}, {"consensus_edges": True}, {"fact_relations": "elicits,Concept,see.also,it`s"}]
# An ingest that dies after writing its edges, before it takes effect.
KILLED = """
import os, synapse.cli, synapse_graph.neo4j_graph as module
execute = module.Neo4jGraph.execute
module.Neo4jGraph.execute = lambda s, t, **p: os._exit(9) if "fields" in p else execute(s, t, **p)
synapse.cli.main(["ingest", "stale.csv"])
"""


def ingest():
    for arguments in ["edges.csv"], ["--captions", "captions.csv"]:
        subprocess.run([sys.executable, "-m", "synapse", "ingest", *arguments], check=True)
    with synapse.Pipeline() as pipeline:
        return [pipeline.replace(protected=0, **given).denoise(KEYWORDS) for given in SETTINGS]


def export(driver):
    def rows(query):
        return [record.values() for record in driver.execute_query(query).records]

    indexes = "SHOW INDEXES YIELD * WHERE owningConstraint IS NULL AND type <> 'LOOKUP'"
    schema = [f"{show} RETURN createStatement" for show in ("SHOW CONSTRAINTS YIELD *", indexes)]
    return {
        "schema": [statement for query in schema for (statement,) in rows(query)],
        "nodes": rows("MATCH (n) RETURN id(n), labels(n), properties(n)"),
        "relationships": rows("MATCH (a)-[r]->(b) RETURN id(a), type(r), id(b), properties(r)"),
    }


Path("edges.csv").write_text(synapse.sample.EDGES.read_text() + OWN)
Path("stale.csv").write_text("relation,start,end\nAtLocation,dog,stale\nAtLocation,dog,park\n")
Path("captions.csv").write_text(
    "image,caption\n" + "".join(f"{n}.jpg,{text}\n" for n, text in enumerate(CAPTIONS))
)
os.environ["SYNAPSE_HOME"] = "home"
records = ingest()
with tarfile.open(HERE / "embedded.tar.xz", "w:xz") as archive:
    archive.add("home/graph", "graph")

with LocalNeo4j(Path("neo4j"), "made-up-password") as server:
    os.environ |= {"SYNAPSE_NEO4J_URI": server.uri, "SYNAPSE_NEO4J_PASSWORD": server.password}
    with neo4j.GraphDatabase.driver(server.uri, auth=("neo4j", server.password)) as driver:
        driver.execute_query(
            "CREATE (:Person {name: 'Ada'})-[:LIKES {load: 3}]->(dog:Concept {name: 'dog', age: 7})"
            "CREATE (dog)-[:ASSERTS {relation: 'IsA', weight: 9.0}]->(:Concept {name: 'mine'})"
        )
        assert ingest() == records
        assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
        (HERE / "neo4j.json").write_text(json.dumps(export(driver)) + "\n")

answers = {"keywords": KEYWORDS, "settings": SETTINGS, "records": records}
(HERE / "answers.json").write_text(json.dumps(answers) + "\n")
