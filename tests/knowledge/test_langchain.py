import re
import runpy
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests import integration_tests, unit_tests

import synapse
from synapse import ExemplarRetriever, FactRetriever, InputError, StoreError, graph_tools

ROOT = Path(__file__).parents[2]
CALLS = [{"word": "dog"}, {"start": "dog", "end": "grass"}, {"word": "daisy"}]


def texts(documents):
    return [document.page_content for document in documents]


@pytest.mark.usefixtures("sample")
class TestFactRetriever(integration_tests.RetrieversIntegrationTests):
    retriever_constructor = FactRetriever
    retriever_query_example = "What do dogs do?"


@pytest.mark.usefixtures("sample")
class TestExemplarRetriever(integration_tests.RetrieversIntegrationTests):
    retriever_constructor = ExemplarRetriever
    retriever_query_example = "mushroom"


class EachTool:
    @pytest.fixture(autouse=True, params=range(3), ids=["neighbours", "paths", "kinds"])
    def choose(self, request, sample):
        self.chosen = request.param

    tool_constructor = property(lambda self: graph_tools()[self.chosen])
    tool_invoke_params_example = property(lambda self: CALLS[self.chosen])


class TestToolUnits(EachTool, unit_tests.ToolsUnitTests): ...


class TestTools(EachTool, integration_tests.ToolsIntegrationTests): ...


def test_facts_join_the_named_concepts_first(graph_engine, sample):
    facts = FactRetriever(k=3)
    assert texts(facts.invoke("Is there moss, or ICE CREAM, in forests?")) == [
        "moss is found at forest",
        "ice cream is related to cone",
        "tree is found at forest",
    ]
    [part] = FactRetriever(relations=["part of"]).invoke("a black piano")
    assert part.metadata == {"start": "key", "relation": "PartOf", "end": "piano", "weight": 2}
    assert facts.batch(["", "the xyzzy"]) == [[], []]


def test_a_question_gets_facts_of_its_subject_and_its_relation(graph_engine, cli):
    Path("edges.csv").write_text(
        "relation,start,end,weight\nFormOf,violins,violin,9\nAntonym,new,used,9\n"
        "IsA,announce,tell,9\nIsA,violin,instrument,5\nUsedFor,violin,music,1\n"
        "AtLocation,violin,orchestra,2\nAtLocation,t_shirt,closet,1\n"
    )
    cli("ingest", "edges.csv")
    questions = ["What are violins used for?", "Where is a violin?", "Tell me about violins"]
    assert list(map(texts, FactRetriever(k=1).batch([*questions, "used"]))) == [
        ["violin is used for music"],
        ["violin is found at orchestra"],
        ["violin is a kind of instrument"],
        ["new is the opposite of used"],
    ]
    assert graph_tools()[0].invoke("The T-shirts?") == "t shirt is found at closet."


async def test_an_async_call_has_its_own_k(sample):
    assert len(await FactRetriever(k=1).ainvoke("dog", k=2)) == 2


def test_a_trial_gets_the_exemplars_of_decode_and_never_its_own(sample):
    trial = synapse.read_trials(sample.PAST_TRIALS)[0]
    found = ExemplarRetriever(k=50).invoke(trial)
    assert len(found) == 11
    assert trial.reference not in texts(found)
    [(record, _)] = synapse.Pipeline().gather([replace(trial, keywords=["moss"])])
    assert record["exemplars"] == [{"caption": d.page_content, **d.metadata} for d in found[:2]]
    with pytest.raises(InputError, match="latent"):
        ExemplarRetriever().invoke(["moss", "forest"])


def test_empty_stores_name_the_command_that_fills_them():
    for runnable in FactRetriever(), ExemplarRetriever(), graph_tools()[2]:
        with pytest.raises(StoreError, match="Run `synapse in"):
            runnable.invoke("dog")


def test_each_meaning_has_its_kinds(load_wordnet):
    load_wordnet(["crane"])
    meanings = graph_tools()[2].invoke("Cranes").splitlines()
    assert sum("bird" in line for line in meanings) == 1
    assert len(meanings) > 1


def test_an_agent_is_told_its_mistakes(sample):
    from langchain.agents import create_agent

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    asked = [{"word": "dog", "relation": "barks"}, {"limit": 1}, {"word": "dog", "limit": 1}]
    calls = [{"name": "concept_neighbours", "args": a, "id": str(n)} for n, a in enumerate(asked)]
    model = Scripted(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))
    *_, typo, lacking, right, _ = create_agent(model, graph_tools()).invoke({"messages": "?"})[
        "messages"
    ]
    assert (typo.status, "The nearest are" in typo.text) == ("error", True)
    assert (lacking.status, "word" in lacking.text) == ("error", True)
    assert (right.text, right.artifact[0]["end"]) == ("dog can bark.", "bark")


@pytest.mark.slow
def test_the_tutorial(cli, stub, capfd):
    page = (ROOT / "docs/tutorial-langchain.md").read_text(encoding="utf-8")
    Path("synapse").mkdir()
    Path("synapse/sample").symlink_to(ROOT / "synapse/sample")
    for command in re.findall(r"(?m)^synapse (.*)", page):
        cli(*shlex.split(command))
    names = {}
    for code, shown in re.findall(r"(?s)```python\n(.*?)```\n\n(?:```text\n(.*?)```)?", page):
        exec(code, names)
        printed = capfd.readouterr().out
        assert printed == shown if shown else printed
    assert [tool["function"]["name"] for tool in stub.requests[0].body["tools"]] == re.findall(
        r"(?m)^\| `(concept_\w+)`", page
    )


@pytest.mark.hub("HuggingFaceTB/SmolLM2-135M-Instruct")
def test_a_local_model_answers_from_the_graph(sample, capfd):
    runpy.run_path(str(ROOT / "examples/answer_from_graph.py"))
    boat, both = re.findall("Answer: (.*)", capfd.readouterr().out)
    assert ("lake" in boat, "park" in both) == (True, True)
