"""`synapse repeat`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from synapse.cli.commands.decode import Overwrite, report_interrupt, report_run

Moved = Annotated[Path | None, Option(help="Where it is now. [default: where it was]")]


def repeat(
    run: Annotated[Path, Argument(help="A run of `synapse decode`, or its manifest.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The new run. [default: only check]")
    ] = None,
    trials: Moved = None,
    vocabulary: Moved = None,
    frontend: Moved = None,
    calibration: Moved = None,
    exemplar_model: Moved = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a run again from its manifest, and name what differs in inputs, stores or models.

    Without -o nothing is decoded, and the exit status is 1 if anything differs.
    """
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline
    from synapse.runs import decode_to_file, manifest_path, read_run
    from synapse.runs.repeating import Recipe, compare_records
    from synapse_common.outputs import protect_inputs

    recipe = Recipe.read(run)
    source = recipe.source(trials)
    if output:
        inputs = [recipe.run, manifest_path(recipe.run), source.path]
        protect_inputs(inputs, [output, manifest_path(output)])
    earlier = read_run(recipe.run) if output and recipe.run.exists() else None
    moved = {"vocabulary": vocabulary, "frontend": frontend, "calibration": calibration}
    pipeline = recipe.pipeline(Pipeline(), **moved, exemplar_model=exemplar_model).pinned()
    given = load_trials(source.path, pipeline.settings)
    with pipeline, report_interrupt():
        given = pipeline.pool(given, source.pool_by) if source.pool_by else given
        if differences := recipe.differences(pipeline, given):
            print(f"Not as it was for {recipe.run}:", *differences, sep="\n  ", flush=True)
        else:
            print(f"Trials, stores, models and versions are as they were for {recipe.run}.")
        if not output:
            raise Exit(bool(differences))
        summary = decode_to_file(pipeline, given, output, overwrite=overwrite, source=source)
    served = sorted({record["model"] for record in summary.records if "model" in record})
    if served != (before := recipe.manifest.get("served_models", served)):
        print(f"Served by {', '.join(before) or 'none'} then, {', '.join(served) or 'none'} now.")
    if earlier and not summary.failed:
        print(compare_records(earlier, read_run(output)))
    report_run(summary, output)
