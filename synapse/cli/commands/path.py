from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.cli.options import with_settings
from synapse.errors import needs_extra

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings("min_weight", "consensus_edges")
def path(
    settings: "Settings",
    start: Annotated[str, Argument(metavar="WORD", help="A word, or a phrase in quotes.")],
    end: Annotated[str, Argument(metavar="WORD", help="Another.")],
    limit: Annotated[int, Option(help="The most paths to show, up to 20.")] = 3,
    picture: Annotated[Path | None, Option(help="Save the paths: .png, .svg or .pdf.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a picture that SYNAPSE did not draw.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a path.")] = False,
) -> None:
    """Say why two words are related: the best paths between them, with hubs damped."""
    import orjson

    from synapse.cli.render import printable
    from synapse.knowledge.paths import no_path
    from synapse.pipeline import Pipeline
    from synapse_common.messages import say

    if picture:
        with needs_extra("plot"):
            from synapse.explain.picture import save_paths

    with Pipeline(settings) as pipeline:
        paths = pipeline.path(start, end, limit)
    if not paths:
        return say(no_path(start, end) + " No picture is saved." * bool(picture))
    if picture:
        save_paths(paths, picture, overwrite=overwrite)
    for number, found in enumerate(paths, 1):
        if as_json:
            print(orjson.dumps(found).decode())
            continue
        print(printable(f"{number}. {' - '.join(found['concepts'])} (score {found['score']:.2g})"))
        for edge in found["edges"]:
            print(printable(f"   {edge['text']} (weight {edge['weight']:g})"))
    return None
