from typing import TYPE_CHECKING

from typer import Exit

from synapse.cli.options import Json, with_settings

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings()
def status(settings: "Settings", as_json: Json = False) -> None:
    """Show which stores are in use and what is in them, and check them for damage."""
    import json
    from textwrap import indent

    from synapse.pipeline import Pipeline
    from synapse.stores.status import store_statuses

    with Pipeline(settings) as pipeline:
        stores = store_statuses(pipeline)
    if as_json:
        shown = {name: store._asdict() for name, store in stores.items()}
        print(json.dumps({"home": str(settings.home), "decoder": settings.decoder, **shown}))
    else:
        print(f"{'Home':11}{settings.home}\n{'Decoder':11}{settings.decoder}")
        for name, store in stores.items():
            place = f" at {store.location}" if store.location else ""
            print(
                f"{name.title():11}{store.engine}{place}", indent(store.message, " " * 11), sep="\n"
            )
    if any(store.state == "error" for store in stores.values()):
        raise Exit(1)
