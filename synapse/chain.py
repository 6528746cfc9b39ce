"""The stages and the decoder as LangChain Runnables."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

from langchain_core.language_models import BaseChatModel, LanguageModelLike
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableSequence
from langchain_core.runnables.retry import RunnableRetry

from synapse import stages
from synapse.decoders import CONSENSUS
from synapse.decoders.base import isolate_errors
from synapse.decoders.llm.replies import ReplyError
from synapse.decoders.llm.settings import LLMSettings
from synapse.decoders.waiting import Waiter, cancellable, current_waiter
from synapse.errors import InputError, SynapseError
from synapse.pipeline import Pipeline
from synapse.prompt import prompt_variables
from synapse.settings import Settings
from synapse.stages import State
from synapse.trials import TrialLike, is_from_mne
from synapse.trials.batches import listed
from synapse.trials.schema import TrialFields

Config = RunnableConfig | None
Configs = RunnableConfig | Sequence[RunnableConfig] | None
Work = Callable[[Pipeline, list[Any], list[RunnableConfig]], Sequence[Any]]

_SETTINGS = {*Settings.model_fields, *LLMSettings.model_fields}
_SECRETS = {"llm_api_key", "llm_base_url", "neo4j_password", "qdrant_api_key"}


def caption_chain(
    model: str | LanguageModelLike | None = None,
    *,
    prompt: str | BasePromptTemplate[Any] | None = None,
    pipeline: Pipeline | None = None,
    **settings: Any,
) -> "Chain":
    """A Runnable from a trial, or a list of keywords, to its caption.

    Args:
        model: ``consensus``, ``provider:model`` or a chat model. `decoder` is another name for it.
        prompt: A template over the variables that `streams` gives. The reply is then kept whole.
        pipeline: Gives the default settings and the open stores. It stays yours to close.
        **settings: Any setting, such as ``without=["facts"]`` or ``llm_temperature=0``. A call can
            change them with keyword arguments, ``bind`` or ``configurable``.

    Raises:
        SynapseError: A setting, the prompt or the model cannot be used.

    Example:
        >>> with caption_chain("openai:MODEL") as chain:
        ...     chain.invoke(["dog", "grass", "piano"], protected=2)
    """
    if model is not None and settings.get("decoder") is not None:
        raise InputError("model and decoder are two names for one argument. Give only one.")
    settings |= {"prompt": prompt} if model is None else {"prompt": prompt, "decoder": model}
    chain = _chain("caption_chain", _DecoderStage("decoder", _captions), str, pipeline, settings)
    _ = chain.pipeline.decoder  # what would fail at the first call fails now
    return chain


def streams(*, pipeline: Pipeline | None = None, **settings: Any) -> "Chain":
    """A Runnable from a trial to prompt variables, to put in front of a chain of your own.

    They are `keywords`, `facts`, `exemplars` and `label` (each empty when off), `evidence` (those
    that are not empty, under headings) and `rules`.

    Args:
        pipeline: Gives the default settings and the open stores. It stays yours to close.
        **settings: As for `caption_chain`.

    Raises:
        InputError: A setting cannot be used.
    """
    return _chain("streams", _Stage("variables", _variables), dict[str, str], pipeline, settings)


class Chain(RunnableBinding[TrialLike, Any]):
    """A sequence of named stages. Close it, or use it in a `with` block, to close its stores."""

    @property
    def pipeline(self) -> Pipeline:
        first: _Stage = self.first
        return first.pipeline

    def close(self) -> None:
        if self.first.owns_pipeline:
            self.pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def batch(self, inputs: Any, config: Any = None, **options: Any) -> list[Any]:
        """As for any Runnable. `inputs` may also be an `mne.Epochs` or `Raw`."""
        return super().batch(self._trials(inputs, config, options), config, **options)

    async def abatch(self, inputs: Any, config: Any = None, **options: Any) -> list[Any]:
        return await super().abatch(self._trials(inputs, config, options), config, **options)

    def _trials(self, inputs: Any, config: Configs, options: dict[str, Any]) -> Any:
        if not is_from_mne(inputs):
            return listed(inputs)
        merged = self._merge_configs(None if isinstance(config, Sequence) else config)
        chosen = _settings_in(merged) | dict(self.kwargs) | options
        frontend = chosen.get("frontend", self.pipeline.settings.frontend)
        return self.pipeline.replace(frontend=frontend).prepare(inputs)

    def with_retry(self, **options: Any) -> Runnable[TrialLike, Any]:
        retrying: Any = Runnable.with_retry(self, **options)
        return _RetryEach(**dict(retrying))

    def _merge_configs(self, *configs: Config) -> RunnableConfig:
        config = super()._merge_configs(*configs)
        names = config.get("configurable", {}).keys()
        if secret := names & _SECRETS:
            raise InputError(f"Traces show `configurable`, so give {min(secret)} as an argument.")
        # In a larger chain, or with a model that may be configurable, a name may be another's.
        nested = getattr(config.get("callbacks"), "parent_run_id", None)
        if not nested and isinstance(self.pipeline.own.get("decoder"), BaseChatModel | None):
            self.pipeline.replace(**dict.fromkeys(names - _SETTINGS, ""))
        return config


class _RetryEach(RunnableRetry[TrialLike, Any]):
    """LangChain's own retry of a batch can hand one input another's answer."""

    batch = Runnable.batch
    abatch = Runnable.abatch


class _Passed(NamedTuple):
    """What a stage hands to the next."""

    pipeline: Pipeline  # with the settings of this call
    state: State


class _Stage(Runnable[Any, Any]):
    """One span of a trace. The trials of a batch that share their settings take it together."""

    pipeline: Pipeline  # only the first stage has one, and applies a call's settings to it
    owns_pipeline = False

    def __init__(self, name: str, work: Work) -> None:
        self.name, self._work = name, work

    def invoke(self, input: Any, config: Config = None, **settings: Any) -> Any:
        return self.batch([input], config, **settings)[0]

    async def ainvoke(self, input: Any, config: Config = None, **settings: Any) -> Any:
        return await cancellable(partial(self.invoke, input, config, **settings))

    async def abatch(self, inputs: list[Any], config: Configs = None, **options: Any) -> list[Any]:
        return await cancellable(partial(self.batch, inputs, config, **options))

    def batch(
        self, inputs: list[Any], config: Any = None, *, return_exceptions: bool = False, **call: Any
    ) -> list[Any]:
        outputs: list[Any] = [None] * len(inputs)

        def traced(_: list[Any], config: list[RunnableConfig]) -> list[Any]:
            keys = [
                given.pipeline if isinstance(given, _Passed) else _settings_in(each) | call
                for given, each in zip(inputs, config, strict=True)
            ]
            todo = list(range(len(inputs)))
            while todo:
                key = keys[todo[0]]
                rows, todo = (
                    [n for n in todo if keys[n] == key],
                    [n for n in todo if keys[n] != key],
                )
                results = self._run(key, [inputs[n] for n in rows], [config[n] for n in rows])
                for row, result in zip(rows, results, strict=True):
                    outputs[row] = result
            return list(map(_shown, outputs))

        run: Any = traced
        shown = self._batch_with_config(
            run, list(map(_shown, inputs)), config, return_exceptions=return_exceptions
        )
        return [
            s if isinstance(s, BaseException) else o for s, o in zip(shown, outputs, strict=True)
        ]

    def _run(self, key: Any, inputs: list[Any], configs: list[RunnableConfig]) -> list[Any]:
        try:
            pipeline = key if isinstance(key, Pipeline) else self.pipeline.replace(**key)
            given = [each.state if isinstance(each, _Passed) else each for each in inputs]
            results = self._work(pipeline, given, configs)
        except SynapseError as error:
            return [error] * len(inputs)
        return [_Passed(pipeline, each) if isinstance(each, State) else each for each in results]


class _DecoderStage(_Stage):
    """A stream passes the model's text on as it arrives, so quotes or a lead-in stay in it."""

    def stream(self, input: Any, config: Config = None, **_: Any) -> Iterator[Any]:
        pieces: SimpleQueue[Any] = SimpleQueue()
        with Waiter(on_piece=pieces.put) as waiter:
            whole = waiter.start(partial(self.invoke, input, config))
            whole.add_done_callback(pieces.put)
            while (piece := pieces.get()) is not whole:
                yield piece
        reply = whole.result()
        if not waiter.streamed:
            yield reply

    async def astream(self, input: Any, config: Config = None, **_: Any) -> AsyncIterator[Any]:
        pieces: asyncio.Queue[Any] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        with Waiter(loop, lambda p: loop.call_soon_threadsafe(pieces.put_nowait, p)) as waiter:
            whole = asyncio.wrap_future(waiter.start(partial(self.invoke, input, config)))
            whole.add_done_callback(pieces.put_nowait)
            try:
                while (piece := await pieces.get()) is not whole:
                    yield piece
            finally:
                whole.cancel()
        reply = whole.result()
        if not waiter.streamed:
            yield reply


def _chain(
    name: str, last: _Stage, output: Any, pipeline: Pipeline | None, settings: dict[str, Any]
) -> Chain:
    steps = [_Stage(name, partial(_through, stage)) for name, stage in stages.STAGES.items()]
    given = {name: value for name, value in settings.items() if value is not None}
    steps[0].pipeline = (pipeline or Pipeline()).replace(**given)
    steps[0].owns_pipeline = pipeline is None
    sequence: Runnable[Any, Any] = RunnableSequence(*steps, last, name=name)
    return Chain(bound=sequence, custom_input_type=TrialFields, custom_output_type=output)


def _settings_in(config: RunnableConfig) -> dict[str, Any]:
    given = {k: v for k, v in config.get("configurable", {}).items() if k in _SETTINGS}
    most = config.get("max_concurrency")
    return {"llm_concurrency": min(most, 256)} | given if most else given


def _through(stage: stages.Stage, pipeline: Pipeline, given: list[Any], _: object) -> list[Any]:
    def state(each: Any) -> State:
        if is_from_mne(each):
            each, *others = pipeline.prepare(each)
            if others:
                raise InputError(
                    f"This holds {len(others) + 1} trials, and one input gives one output. "
                    "Call chain.batch(epochs), or chain.invoke(epochs[0])."
                )
        return State.of(each)

    return isolate_errors(lambda part: stage(pipeline, list(map(state, part))), given)


def _variables(pipeline: Pipeline, states: list[State], _: object) -> list[Any]:
    return [prompt_variables(state.evidence, pipeline.settings) for state in states]


def _captions(pipeline: Pipeline, states: list[State], configs: list[RunnableConfig]) -> list[Any]:
    waiter = current_waiter.get() or Waiter()
    gathered = [(state.record, state.evidence) for state in states]
    records = waiter.run(partial(pipeline.caption, gathered, configs=configs))
    failure = InputError if pipeline.decoder.name == CONSENSUS else ReplyError
    return [failure(r["error"]) if r["error"] else r["caption"] for r in records]


def _shown(value: Any) -> Any:
    return (value.state.record or value.state.trial) if isinstance(value, _Passed) else value
