"""The pipeline as LangChain Runnables."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, Generic, TypeVar

from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.prompts import BasePromptTemplate, ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import run_in_executor

from synapse.decoders import is_consensus
from synapse.decoders.llm.replies import caption_of
from synapse.errors import InputError
from synapse.pipeline import Pipeline
from synapse.prompt import TEMPLATE, prompt_variables
from synapse.records import Evidence
from synapse.settings import Settings
from synapse.trials import TrialLike

T = TypeVar("T")
Configs = RunnableConfig | list[RunnableConfig] | None


def caption_chain(
    model: str | LanguageModelLike | None = None,
    *,
    prompt: str | BasePromptTemplate[Any] | None = None,
    **settings: Any,
) -> Runnable[TrialLike, str]:
    """A Runnable from a trial, or a list of keywords, to its caption.

    `model` is a chat model, ``provider:model`` or ``consensus``; by default, the `decoder` setting.
    `prompt` is a template over the variables that `streams` gives. `settings` are the fields of
    `Settings`, such as ``vocabulary="words.npz"`` or ``without=["facts"]``.
    """
    pipeline = Pipeline(
        Settings.load(decoder=model if isinstance(model, str) else None, **settings)
    )
    if model is None or isinstance(model, str):
        if is_consensus(pipeline.settings.decoder):
            return _consensus(pipeline, prompt)
        from synapse.decoders.chat import load_chat_model

        model = load_chat_model(pipeline.settings.decoder)
    return _streams(pipeline) | _template(prompt) | model | CaptionParser()


def streams(**settings: Any) -> Runnable[TrialLike, dict[str, str]]:
    """A Runnable from a trial to prompt variables, to put in front of a chain of your own.

    They are `keywords`, `facts`, `exemplars` and `label` (each empty when off), `evidence` (those
    that are not empty, under headings) and `rules`.
    """
    return _streams(Pipeline(Settings.load(**settings)))


class EvidenceRunnable(Runnable[TrialLike, T], Generic[T]):
    """Gathers evidence and applies `finish` to it. A batch takes one pass through the stores."""

    def __init__(self, pipeline: Pipeline, finish: Callable[[list[Evidence]], list[T]]) -> None:
        self._pipeline = pipeline
        self._finish = finish

    def invoke(self, input: TrialLike, config: RunnableConfig | None = None, **_: Any) -> T:
        return self._call_with_config(lambda trial: self._all([trial])[0], input, config)

    def batch(
        self,
        inputs: list[TrialLike],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **_: Any,
    ) -> list[T]:
        run: Any = self._each if return_exceptions else self._all
        return self._batch_with_config(run, inputs, config, return_exceptions=return_exceptions)

    async def abatch(self, inputs: list[TrialLike], config: Configs = None, **kw: Any) -> list[T]:
        return await run_in_executor(None, self.batch, inputs, config, **kw)

    def _all(self, trials: Sequence[TrialLike]) -> list[T]:
        return self._finish([evidence for _, evidence in self._pipeline.gather(trials)])

    def _each(self, trials: Sequence[TrialLike]) -> Sequence[T | InputError]:
        """Halve a batch until each bad trial stands alone, so that it fails no other."""
        try:
            return self._all(trials)
        except InputError as error:
            half = len(trials) // 2
            return [*self._each(trials[:half]), *self._each(trials[half:])] if half else [error]


class CaptionParser(BaseTransformOutputParser[str]):
    """The caption in a reply. One that is blocked, empty or cut off raises, streamed or not.

    A stream passes the model's text on as it arrives, so quotes or a lead-in are not removed.
    """

    def parse(self, text: str) -> str:
        return caption_of(AIMessage(text))

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> str:
        reply = result[0]
        if isinstance(reply, ChatGeneration):
            return caption_of(reply.message)
        return self.parse(reply.text)

    def _transform(self, input: Iterator[str | BaseMessage]) -> Iterator[str]:
        pieces = []
        for piece in input:
            pieces.append(piece)
            yield _text(piece)
        _check_whole(pieces)

    async def _atransform(self, input: AsyncIterator[str | BaseMessage]) -> AsyncIterator[str]:
        pieces = []
        async for piece in input:
            pieces.append(piece)
            yield _text(piece)
        _check_whole(pieces)


def _text(piece: str | BaseMessage) -> str:
    return piece if isinstance(piece, str) else str(piece.text)


def _check_whole(pieces: list[Any]) -> None:
    whole = reduce(add, pieces) if pieces else ""
    caption_of(AIMessage(whole) if isinstance(whole, str) else whole)


def _streams(pipeline: Pipeline) -> EvidenceRunnable[dict[str, str]]:
    return EvidenceRunnable(
        pipeline, lambda found: [prompt_variables(e, pipeline.settings) for e in found]
    )


def _consensus(pipeline: Pipeline, prompt: object) -> EvidenceRunnable[str]:
    from synapse.decoders.consensus import ConsensusDecoder

    if prompt is not None:
        raise InputError("The consensus decoder reads no prompt. Name a chat model as well.")
    return EvidenceRunnable(pipeline, ConsensusDecoder(pipeline.index).captions)


def _template(prompt: str | BasePromptTemplate[Any] | None) -> BasePromptTemplate[Any]:
    if not isinstance(prompt, BasePromptTemplate):
        prompt = ChatPromptTemplate.from_template(prompt or TEMPLATE)
    offered = prompt_variables(Evidence(), Settings.model_construct())
    if unknown := set(prompt.input_variables) - offered.keys():
        raise InputError(
            f"The prompt uses {{{min(unknown)}}}, but the variables are {', '.join(offered)}. "
            "Double any brace that is meant as text."
        )
    return prompt
