import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from synapse.cli.options import DECODING, with_settings
from synapse.errors import InputError, needs_extra

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings(*DECODING)
def serve(
    settings: "Settings",
    port: Annotated[int, Option(min=1, max=65535, help="Port to listen on.")] = 8000,
    host: Annotated[
        str, Option(help="Address to listen on. Any but loopback needs SYNAPSE_API_KEY.")
    ] = "127.0.0.1",
    workers: Annotated[int, Option(min=1, max=256, help="Processes that share the port.")] = 1,
    trials: Annotated[
        Path | None, Option(help="A run's input. Its latents make the page's what-ifs exact.")
    ] = None,
    pictures: Annotated[
        Path | None, Option(help="A folder of pictures that are named after their stimuli.")
    ] = None,
) -> None:
    """Serve the HTTP API, its docs and the page for going through a run."""
    import socket
    from tempfile import TemporaryDirectory

    with needs_extra("serve"):
        import uvicorn

        from synapse.service import create_app
        from synapse.service.guard import is_loopback
        from synapse.service.settings import ServiceSettings

    limits = ServiceSettings.load(trials=trials, pictures=pictures)
    if not (limits.api_key or is_loopback(host)):
        raise InputError(
            f"Other machines could reach '{host}', so set SYNAPSE_API_KEY first. "
            "Clients then send it as the header `Authorization: Bearer KEY`."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from error

    app = create_app(settings, limits)  # with several workers, this only proves that they can start
    shown = f"[{host}]" if ":" in host else host
    print(f"The page is at http://{shown}:{port}/ and the API's docs at /docs.", file=sys.stderr)
    if workers == 1:
        return uvicorn.run(app, host=host, port=port, log_level="warning")

    app.state.backend.pipeline.close()
    del app
    _export(settings.model_dump(include=set(DECODING)) | {"trials": trials, "pictures": pictures})
    with TemporaryDirectory() as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        factory = "synapse.service:create_app"
        return uvicorn.run(
            factory, factory=True, host=host, port=port, workers=workers, log_level="warning"
        )


def _export(flags: dict[str, object]) -> None:
    """Hand the flags to the workers, which read their settings from the environment."""
    for name, value in flags.items():
        if value is not None:
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            os.environ[f"SYNAPSE_{name.upper()}"] = text
