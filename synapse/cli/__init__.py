"""The `synapse` command. Commands import what is heavy inside their functions."""

import gc
import importlib
import pkgutil
import sys

import typer

from synapse.cli import commands
from synapse.cli.streams import guarded_streams
from synapse.errors import SynapseError


def build_app(wanted: str | None = None) -> typer.Typer:
    """The app with only the `wanted` command, which starts sooner, or else with all of them."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback(help="Turn noisy brain-signal decodes into captions.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [wanted] if wanted in names else names:
        command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An expected failure ends as one line on standard error and status 1."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Imports and records are long-lived, so searching them for cycles is wasted time.
    gc.set_threshold(10_000)
    with guarded_streams():
        try:
            build_app(next(iter(arguments), None))(arguments, prog_name="synapse")
        except (SynapseError, OSError) as error:
            print(f"Error: {error}", *getattr(error, "__notes__", ()), file=sys.stderr)
            sys.exit(1)
