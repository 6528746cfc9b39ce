from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.cli.options import DENOISING, Json, PoolBy, with_settings
from synapse.errors import InputError

if TYPE_CHECKING:
    from synapse.settings import Settings

_TRIALS_PER_STEP = 2_000
_FILE_ENDINGS = (
    *(".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".gz"),
    *(".npz", ".npy", ".pt", ".mat", ".safetensors"),
)


@with_settings(*DENOISING)
def denoise(
    settings: "Settings",
    words: Annotated[list[str] | None, Argument(help="Keywords, best first.")] = None,
    path: Annotated[Path | None, Option("--input", "-i", help="A trials file.")] = None,
    pool_by: PoolBy = None,
    as_json: Json = False,
) -> None:
    """Prune noisy keywords by their links in the graph, and list facts."""
    import orjson

    from synapse.cli.render import denoised
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline
    from synapse.trials import as_trial
    from synapse_common.progress import in_steps

    if bool(words) == bool(path):
        raise InputError("Give either keywords or --input TRIALS.")
    if words and len(words) == 1 and words[0].endswith(_FILE_ENDINGS):
        raise InputError(f"{words[0]} looks like a file. Give it as --input {words[0]}.")
    trials = load_trials(path, settings) if path else [as_trial(", ".join(words or []))]
    with Pipeline(settings) as pipeline:
        trials = pipeline.pool(trials, pool_by) if pool_by else trials
        for step in in_steps("Denoising", trials, _TRIALS_PER_STEP):
            for record in pipeline.denoise(step):
                if as_json:
                    print(orjson.dumps(record).decode())
                else:
                    print(denoised(record), end="\n\n" if path else "\n")
