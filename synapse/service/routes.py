"""The API under /v1."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from synapse.errors import StoreError
from synapse.explain.explanation import TUNABLE, Explanation, explain
from synapse.knowledge.paths import ConceptPath
from synapse.records import Record
from synapse.service.backend import Backend
from synapse.service.concepts import concept_page
from synapse.service.parsing import json_of, options_of, trial_of, trials_of
from synapse.service.schemas import (
    TRIAL,
    TRIAL_OR_LIST,
    WHAT_IF,
    ConceptPage,
    DecodeOptions,
    DenoiseOptions,
    EdgeFilter,
    Offer,
    PathQuestion,
    PictureName,
    problems,
    request_of,
)
from synapse.service.what_if import what_if
from synapse.settings import Settings
from synapse_graph.store import holds_conceptnet
from synapse_ingest.conceptnet.download import CREDIT

router = APIRouter(prefix="/v1")

_FIXED = {"vocabulary", "frontend", "calibration", "exemplar_model", "exact_search", "prompt"}


@router.post(
    "/denoise",
    response_model=Record | list[Record],
    responses=problems(413, 422, 503),
    openapi_extra=request_of(DenoiseOptions, TRIAL_OR_LIST),
)
async def denoise(request: Request) -> Response:
    """Kept and dropped words, degrees and facts: the records of `synapse denoise --json`."""
    backend: Backend = request.app.state.backend
    options = options_of(request, DenoiseOptions)
    pipeline = await backend.pipeline_for(options)
    body = await json_of(request, backend.limits)
    is_lone = isinstance(body, dict) and not pipeline.settings.calibration  # which may refuse it
    if is_lone and backend.batcher.takes(trial := trial_of(body, backend.limits)):
        records = [await backend.batcher.denoise(pipeline, str(request.query_params), trial)]
    else:
        records = await backend.in_thread(lambda: pipeline.denoise(trials_of(body, backend.limits)))
    backend.metrics.trials.labels("denoised").inc(len(records))
    return _json(records if isinstance(body, list) else records[0])


@router.post(
    "/decode",
    response_model=Record | list[Record],
    responses=problems(413, 422, 502, 503),
    openapi_extra=request_of(DecodeOptions, TRIAL_OR_LIST),
)
async def decode(request: Request) -> Response:
    """Captions: the records of `synapse decode`. A trial that failed has `error` and no caption."""
    backend: Backend = request.app.state.backend
    options = options_of(request, DecodeOptions)
    pipeline, decoder = await backend.pipeline_for(options), backend.decoder(options.decoder)
    body = await json_of(request, backend.limits)
    gathered = await backend.in_thread(lambda: pipeline.gather(trials_of(body, backend.limits)))
    caption = partial(pipeline.caption, gathered, decoder)
    records = await backend.with_decoder(request, decoder, caption)
    for record in records:
        backend.metrics.trials.labels("captioned" if record["caption"] else "failed").inc()
    return _json(records if isinstance(body, list) else records[0])


@router.post(
    "/explain",
    response_model=Explanation,
    responses=problems(413, 422, 502, 503),
    openapi_extra=request_of(DecodeOptions, TRIAL),
)
async def explain_trial(request: Request) -> Response:
    """Every stage of one trial, or of one record of a run, with the edges among its words."""
    backend: Backend = request.app.state.backend
    options = options_of(request, DecodeOptions)
    pipeline, decoder = await backend.pipeline_for(options), backend.decoder(options.decoder)
    trial = trial_of(await json_of(request, backend.limits), backend.limits)
    work = partial(explain, pipeline, trial, decoder, inputs=backend.inputs)
    return _json(await backend.with_decoder(request, decoder, work))


@router.post(
    "/what-if",
    response_model=Explanation,
    responses=problems(413, 422, 502, 503),
    openapi_extra=request_of(DecodeOptions, WHAT_IF),
)
async def explain_what_if(request: Request) -> Response:
    """As /v1/explain, with other keywords or another label. The leak guard keeps the trial."""
    backend: Backend = request.app.state.backend
    options = options_of(request, DecodeOptions)
    pipeline, decoder = await backend.pipeline_for(options), backend.decoder(options.decoder)
    work = partial(what_if, backend, pipeline, decoder, await json_of(request, backend.limits))
    return _json(await backend.with_decoder(request, decoder, work))


@router.get(
    "/picture",
    response_class=FileResponse,
    responses=problems(404, 422),
    openapi_extra=request_of(PictureName),
)
def picture(request: Request) -> Response:
    """A stimulus's picture, from the folder given to `synapse serve --pictures`."""
    pictures = request.app.state.backend.pictures
    stimulus = options_of(request, PictureName).stimulus
    if not (path := pictures and pictures.find(stimulus)):
        raise HTTPException(404, "There is no one picture of that name in the --pictures folder.")
    return FileResponse(path)


@router.get(
    "/concepts/{word:path}", responses=problems(404, 422, 503), openapi_extra=request_of(EdgeFilter)
)
async def concept(request: Request, word: str) -> ConceptPage:
    """A concept's edges, heaviest first. The word is matched as a keyword is."""
    backend: Backend = request.app.state.backend
    wanted = options_of(request, EdgeFilter)
    ask = partial(concept_page, word=word, wanted=wanted)
    return await backend.in_thread(lambda: backend.pipeline.read_graph(ask))


@router.get("/path", responses=problems(404, 422, 503), openapi_extra=request_of(PathQuestion))
async def path(request: Request) -> list[ConceptPath]:
    """Why two words are related: the paths of `synapse path --json`. There may be none."""
    backend: Backend = request.app.state.backend
    asked = options_of(request, PathQuestion)
    options = DenoiseOptions(**asked.model_dump(include={"min_weight", "consensus_edges"}))
    pipeline = await backend.pipeline_for(options)
    return await backend.in_thread(lambda: pipeline.path(asked.start, asked.end, asked.limit))


@router.get("/settings", responses=problems())
async def settings(request: Request) -> Offer:
    """The default options, the decoders on offer, the limits, and whose the edges are."""
    backend: Backend = request.app.state.backend
    try:
        is_credited = holds_conceptnet(await backend.in_thread(backend.pipeline.graph.sources))
    except StoreError:  # the page must still open, to say what is wrong
        is_credited = False
    fixed = backend.pipeline.settings.model_dump(include=_FIXED)
    fixed |= backend.limits.model_dump(include={"trials", "pictures"})
    return Offer(
        defaults=backend.pipeline.settings.model_dump(include={*TUNABLE, "decoder"}),
        methods=list(get_args(Settings.model_fields["method"].annotation)),
        decoders=list(backend.decoders),
        limits=backend.limits.model_dump(include={"max_body_bytes", "max_batch", "max_keywords"}),
        fixed={name: v.name if isinstance(v, Path) else "set" for name, v in fixed.items() if v},
        llm={"timeout": backend.llm.llm_timeout, "retries": backend.llm.llm_retries},
        credit=CREDIT if is_credited else None,
    )


def _json(content: Any) -> Response:
    """Serialised as the command line does it, so that the records are the same to the byte."""
    return Response(orjson.dumps(content), media_type="application/json")
