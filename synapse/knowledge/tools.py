"""The graph as LangChain tools. A model gives them words, and never Cypher."""

from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from synapse.denoising.facts import fact
from synapse.errors import InputError
from synapse.knowledge.concepts import concept_of, edges_of, kinds_of
from synapse.knowledge.paths import MAX_PATHS, no_path
from synapse.pipeline import Pipeline
from synapse_graph.reader import Snapshot

Answer = tuple[str, list[Any]]  # sentences for the model, and the same as data


class _Word(BaseModel):
    word: str = Field(description="A word or short phrase, such as ice cream.")


class _Neighbours(_Word):
    relation: str | None = Field(
        None, description="Only this relation, such as AtLocation, UsedFor, PartOf or CapableOf."
    )
    limit: int = Field(10, ge=1, le=100, description="The most facts to give.")


class _Pair(BaseModel):
    start: str = Field(description="A word or short phrase.")
    end: str = Field(description="Another.")
    limit: int = Field(3, ge=1, le=MAX_PATHS, description="The most paths to give.")


def graph_tools(pipeline: Pipeline | None = None) -> list[BaseTool]:
    """The tools `concept_neighbours`, `concept_paths` and `concept_kinds`, in that order.

    Each answers in sentences, with the same as data in its message's `artifact`. A bad argument,
    such as an unknown word, is told to the model. A store that is down or empty raises.

    Args:
        pipeline: Gives the graph and `min_weight`. By default, as the environment says.

    Example:
        >>> agent = langchain.agents.create_agent("openai:MODEL", graph_tools())
    """
    source = pipeline or Pipeline()

    def concept_neighbours(word: str, relation: str | None = None, limit: int = 10) -> Answer:
        """List the strongest facts about a word in a graph of common sense."""

        def ask(graph: Snapshot) -> list[Any]:
            wanted = [relation] if relation else []
            return edges_of(graph, concept_of(graph, word), limit, wanted, graph.min_weight)

        facts = [fact(*edge) for edge in source.read_graph(ask)]
        return _lines([f["text"] for f in facts], f"The graph has no such fact of {word}."), facts

    def concept_paths(start: str, end: str, limit: int = 3) -> Answer:
        """Say why two words are related, by the best chains of facts between them."""
        paths = source.path(start, end, limit)
        return _lines([path["text"] for path in paths], no_path(start, end)), paths

    def concept_kinds(word: str) -> Answer:
        """Say what kinds of thing a noun is, nearest first, with a line for each meaning."""
        meanings = source.reader.read_kinds(lambda taxonomy: kinds_of(taxonomy, word))
        said = [f"{word} is a kind of {', '.join(kinds)}" for kinds in meanings]
        return _lines(said, f"The graph knows no kind of {word}."), meanings

    return [
        _tool(concept_neighbours, _Neighbours),
        _tool(concept_paths, _Pair),
        _tool(concept_kinds, _Word),
    ]


def _lines(sentences: list[str], otherwise: str) -> str:
    return "\n".join(f"{sentence}." for sentence in sentences) or otherwise


def _tool(answer: Callable[..., Answer], arguments: type[BaseModel]) -> BaseTool:
    def run(*word: str, **given: Any) -> Answer:
        try:
            return answer(*word, **given)
        except InputError as error:
            raise ToolException(str(error)) from error

    return StructuredTool(
        name=answer.__name__,
        description=str(answer.__doc__),
        func=run,
        args_schema=arguments,
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error=str,
    )
