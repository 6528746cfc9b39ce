"""One module a command, each exposing a function or a Typer app under its own name."""
