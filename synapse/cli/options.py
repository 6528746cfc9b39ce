"""The flags that every command which runs the pipeline shares."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from synapse.errors import InputError

Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
PoolBy = Annotated[
    str | None,
    Option(metavar="FIELD", help="Combine the trials that share this field, such as stimulus."),
]

# A flag that is left out stays None, so that the environment or the default applies.
_FLAGS: dict[str, Any] = {
    "vocabulary": Annotated[
        Path | None, Option(help="Turns latents into keywords. See `synapse vocabulary`.")
    ],
    "frontend": Annotated[Path | None, Option(help="A folder written by `synapse train`.")],
    "calibration": Annotated[
        Path | None,
        Option(help="From `synapse calibrate`, for claims. [default: the front end's, if any]"),
    ],
    "top_k": Annotated[
        int | None, Option("--top-k", "-k", help="Keywords taken from a latent. [default: 15]")
    ],
    "method": Annotated[
        str | None, Option(help="Denoiser: paper (equation 3) or none. [default: paper]")
    ],
    "protected": Annotated[
        int | None, Option("--protected", "-m", help="Top keywords always kept. [default: 5]")
    ],
    "min_weight": Annotated[float | None, Option(help="Lightest edge that counts. [default: 1.0]")],
    "consensus_edges": Annotated[
        bool | None, Option(help="Count caption co-occurrence edges too. [default: no]")
    ],
    "max_facts": Annotated[int | None, Option(help="Facts a trial. [default: 5]")],
    "max_exemplars": Annotated[int | None, Option(help="Exemplars a trial. [default: 2]")],
    "exemplar_model": Annotated[
        Path | None, Option(help="Find exemplars with this folder of `synapse symbol train`.")
    ],
    "exact_search": Annotated[
        bool | None, Option(help="Search for exemplars with no 8-bit shortlist. [default: no]")
    ],
    "without": Annotated[
        list[str] | None,
        Option(help="Turn a stream off: keywords, facts, exemplars, label, claim."),
    ],
    "decoder": Annotated[
        str | None, Option(help="consensus, or provider:model. [default: consensus]")
    ],
    "prompt": Annotated[
        str | None,
        Option(help="An LLM's prompt: a template with {keywords} and so on, or its file."),
    ],
    "within_claim": Annotated[
        bool | None, Option("--within-claim", help="Have each caption say no more than the claim.")
    ],
}
DENOISING = tuple(_FLAGS)[:9]
DECODING = tuple(_FLAGS)


Command = Callable[..., None]


def with_flags(
    argument: str, flags: Mapping[str, Any], make: Callable[..., Any] = dict
) -> Callable[[Command], Command]:
    """Give a command the `flags`, and pass it ``make(**their values)`` as `argument`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            made = make(**{name: arguments.pop(name) for name in flags})
            command(**arguments, **{argument: made})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != argument]
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [inspect.Parameter(n, keyword, default=None, annotation=flags[n]) for n in flags]
        run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
        return run

    return decorate


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command the flags `names`, and pass it their `Settings` as `settings`."""

    def load(**given: Any) -> Any:
        from synapse.settings import Settings

        if (prompt := given.get("prompt")) and "{" not in prompt:
            try:
                given["prompt"] = Path(prompt).read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                cause = f"--prompt {prompt!r:.60} has no {{variable}}, and is no UTF-8 file."
                raise InputError(cause) from error
        return Settings.load(**given)

    return with_flags("settings", {name: _FLAGS[name] for name in names}, load)
