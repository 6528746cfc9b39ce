import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from synapse.cli.options import DECODING, Json, with_settings
from synapse.errors import InputError, needs_extra

if TYPE_CHECKING:
    from synapse.explain.explanation import Explanation
    from synapse.pipeline import Pipeline
    from synapse.records import Record
    from synapse.settings import Settings


@with_settings(*DECODING)
def explain(
    settings: "Settings",
    context: Context,
    words: Annotated[list[str] | None, Argument(help="Keywords, best first.")] = None,
    label: Annotated[str | None, Option(help="The predicted class, beside keywords.")] = None,
    run: Annotated[Path | None, Option(help="A run written by `synapse decode`.")] = None,
    trial: Annotated[
        str | None, Option(help="The id, or else the number, of a trial of the run. [default: 1]")
    ] = None,
    trials: Annotated[
        Path | None, Option(help="The run's input. Its latents make a what-if exact.")
    ] = None,
    picture: Annotated[Path | None, Option(help="Save the subgraph: .png, .svg or .pdf.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a picture that SYNAPSE did not draw.")
    ] = False,
    cypher: Annotated[
        bool, Option("--cypher", help="Print the queries that ran, ready to paste.")
    ] = False,
    browser: Annotated[
        bool, Option("--browser", help="Print what draws the subgraph in Neo4j Browser.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show every stage of one trial: words, edges, facts, exemplars, prompt and caption."""
    import orjson

    from synapse.decoders import CONSENSUS, load_decoder
    from synapse.explain import explanation as explaining
    from synapse.explain.typed import Typed, read_typed
    from synapse.pipeline import Pipeline

    if words and words[0].endswith((".jsonl", ".gz")):
        raise InputError(f"{words[0]} looks like a run. Give it as --run {words[0]}.")
    if bool(words or label) == bool(run) or ((trial or trials) and not run):
        raise InputError("Give either keywords, or --run RUN.jsonl with --trial ID.")
    if cypher + browser + as_json > 1:
        raise InputError("Give only one of --cypher, --browser and --json.")
    if picture:
        with needs_extra("plot"):
            from synapse.explain.picture import save_picture

    given: Any = None
    origin: dict[str, Any] = {}
    if run:
        given = _find(run, trial or "1")
        settings, origin = _origin(run, trials, settings, context.params)
    with Pipeline(settings) as pipeline:
        typed = read_typed(pipeline, ", ".join(words)) if words else Typed(None, None, [])
        given = given or {"keywords": typed.keywords, "scores": typed.scores, "label": label}
        explanation = explaining.explain(pipeline, given, **origin)
        if picture:
            save_picture(explanation, picture, overwrite=overwrite)
        if cypher or browser:
            return _print_cypher(pipeline, explanation, drawing=browser)
        # A run's own caption stands while its prompt does, and no LLM is paid unasked.
        chosen = context.params["decoder"]
        if chosen or not explanation["same_as_run"]:
            unasked = run and not chosen
            decoder = load_decoder(CONSENSUS, pipeline.index) if unasked else pipeline.decoder
            explanation = explaining.explain(pipeline, given, decoder, **origin)
    explanation["notes"] += typed.notes
    if as_json:
        print(orjson.dumps(explanation | ({"run": given} if run else {})).decode())
    else:
        print(_stages(explanation, given))
    return None


def _find(run: Path, wanted: str) -> "Record":
    from synapse.runs import read_run

    records = read_run(run)
    by_number = {str(number): record for number, record in enumerate(records, 1)}
    by_id = {record.get("id"): record for record in reversed(records)}
    if found := by_id.get(wanted) or by_number.get(wanted):
        return found
    raise InputError(
        f"{run} has no trial {wanted}. Give an id, or a number from 1 to {len(records):,}."
    )


def _origin(
    run: Path, trials: Path | None, settings: "Settings", flags: dict[str, Any]
) -> tuple["Settings", dict[str, Any]]:
    """The run's settings, except where a flag says otherwise, and its `manifest` and `inputs`."""
    from pydantic import ValidationError

    from synapse.explain.explanation import TUNABLE
    from synapse.explain.origin import Inputs, Manifest
    from synapse.inputs import load_trials
    from synapse.runs import read_manifest

    content = read_manifest(run) or {}
    try:
        manifest = Manifest.model_validate(content) if content else None
    except ValidationError as error:
        raise InputError(f"The manifest of {run} is damaged. Restore it or delete it.") from error
    recorded = content.get("settings", {})
    names = recorded.keys() & {*TUNABLE, "prompt", "exact_search"}
    unset = [name for name in names if flags.get(name) in (None, (), [])]
    inputs = trials and Inputs(load_trials(trials, settings))
    origin = {"manifest": manifest, "inputs": inputs}
    return settings.replace(**{name: recorded[name] for name in unset}), origin


def _print_cypher(pipeline: "Pipeline", explanation: "Explanation", drawing: bool) -> None:
    from synapse.explain.cypher import browser_steps, denoising_queries

    if drawing:
        print("Run each block by itself in Neo4j Browser, as it draws only then.", file=sys.stderr)
        if absent := [word["word"] for word in explanation["words"] if not word["concept"]]:
            print(f"Not in the graph, so not drawn: {', '.join(absent)}.", file=sys.stderr)
        blocks = browser_steps(pipeline, explanation)
    else:
        blocks = denoising_queries(pipeline, explanation["record"].get("keywords", []))
    print(*blocks, sep="\n\n")


def _stages(explanation: "Explanation", given: "Record") -> str:
    from synapse.cli.render import denoised, printable

    record = explanation["record"]
    edges = explanation["edges"]
    sections = {
        "Edges": [f"{e['start']} -{e['relation']}-> {e['end']} ({e['weight']:g})" for e in edges],
        "Facts": [f"{fact['text']} ({fact['weight']:g})" for fact in record["facts"]],
        "Exemplars": [
            f"{e['caption']} ({e['id']}, "
            + ("by label)" if e["score"] is None else f"cosine {e['score']:.3f})")
            for e in record["exemplars"]
        ],
        "Prompt": record["prompt"].split("\n"),
    }
    known = [word["word"] for word in explanation["words"] if word["concept"]]
    if not edges and len(known) > 1:
        command = shlex.join(["synapse", "path", *known[:2]])
        sections["Edges"] = [f"none. For links through other words, run: {command}"]
    if "decoder" in record:
        mark = ", not exact" if explanation["lacks"] else ""
        sections[f"Caption, by {record['decoder']}{mark}"] = _caption(record)
    if explanation["same_as_run"] is False:
        title = "The run had another prompt, so its settings, graph or index were different"
        sections[title] = given["prompt"].split("\n")
    if "caption" in given:
        sections[f"Caption in the run, by {given.get('decoder', 'its decoder')}"] = _caption(given)
    if "reference" in record:
        sections["Reference, which decoding never reads"] = [record["reference"]]

    blocks = [denoised({**record, "facts": []})]
    warnings = [f"Not what `decode` would write. It lacks {lack}" for lack in explanation["lacks"]]
    if not warnings and (lack := explanation["no_claim_because"]):
        warnings.append(f"This trial can get no claim: {lack}.")
    if warnings := warnings + explanation["notes"]:
        blocks.insert(0, "\n".join(map(printable, warnings)))
    for title, lines in sections.items():
        indented = (f"  {printable(line)}".rstrip() for line in lines or ["none"])
        blocks.append("\n".join([f"{printable(title)}:", *indented]))
    return "\n\n".join(blocks)


def _caption(record: "Record") -> list[str]:
    return [record.get("caption") or f"none. {record.get('error') or ''}"]
