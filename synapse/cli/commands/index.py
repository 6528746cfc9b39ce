"""`synapse index`: captioned trials into Qdrant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.cli.options import with_settings

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings("frontend")
def index(
    settings: "Settings",
    trials: Annotated[Path, Argument(help="Trials with a `reference` caption each.")],
    update: Annotated[
        bool, Option("--update", help="Overwrite indexed trials that have changed.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="Make these trials the whole index.")
    ] = False,
) -> None:
    """Add captioned trials to the exemplar index."""
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline

    with Pipeline(settings) as pipeline:
        pipeline.index.summary()  # an unusable store fails before the slow work
        encoded = pipeline.encode(load_trials(trials, settings, split="train"))
        report = pipeline.index.add(encoded, update=update, replace=replace)
        summary = pipeline.index.summary()
    assert summary is not None
    print(
        f"Trials: {report.added:,} added, {report.updated:,} updated, {report.unchanged:,} "
        f"unchanged, {report.without_caption:,} skipped for having no reference."
    )
    latents = f"latents of size {summary['dimension']}" if summary["dimension"] else "no latents"
    print(f"The index holds {summary['count']:,} with {latents}: {summary['location']}")
