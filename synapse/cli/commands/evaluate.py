"""`synapse evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synapse.cli.options import Json


def evaluate(
    run: Annotated[Path, Argument(help="Output of `synapse decode` or `denoise --json`.")],
    metrics: str | None = None,
    protocol: str | None = None,
    against: Annotated[Path | None, Option(help="A second run to compare with.")] = None,
    as_json: Json = False,
) -> None:
    """Score a run beside its controls."""
    import json

    from synapse.evaluation import evaluate

    result = evaluate(run, metrics=metrics, protocol=protocol)
    if against:
        other = evaluate(against, metrics=metrics, protocol=protocol)
        result.summary["comparison"] = result.compare(other)
    print(json.dumps(result.summary, indent=2, ensure_ascii=False))
