"""Calibrating a front end on the trials that training set aside for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from synapse.claims import CALIBRATION_FILE
from synapse.claims.calibrating import calibrate_encoded, checked_certainty
from synapse.claims.describing import describe
from synapse.claims.files import claim_output, load_calibration, save_calibration
from synapse.errors import SynapseError
from synapse.pipeline import Pipeline
from synapse.trials import Trial


def calibrate_frontend(
    folder: Path, trials: Sequence[Trial], certainty: float | None, pipeline: Pipeline | None
) -> Iterator[str]:
    """Write the front end's calibration, unless it has a good one. Yields lines for the user."""
    path, opened = folder / CALIBRATION_FILE, pipeline or Pipeline()
    try:
        if path.exists():
            old = load_calibration(path)
            if old.concepts.meanings and certainty in (None, old.certainty):
                return
            certainty = certainty or old.certainty
        if not trials:
            yield (
                "Too few trials with a true_label were set aside to calibrate on. For claims, run "
                f"`synapse calibrate TRIALS --frontend {folder} -o {path}` on others."
            )
            return
        own = opened.replace(frontend=folder, top_k=15)
        # The front end remembers them, so that no one scores them, but it was not fitted on them.
        encoded = [
            replace(trial, seen_in_training=given.seen_in_training)
            for trial, given in zip(own.encode(trials), trials, strict=True)
        ]
        result = calibrate_encoded(own, encoded, checked_certainty(certainty), {})
        save_calibration(result.calibration, path)
        yield from describe(result)
    except SynapseError as error:  # the front end is whole, and works without
        yield f"It is not calibrated. {error} Then run this command again."
    finally:
        if pipeline is None:
            opened.close()


def drop_calibration(folder: Path) -> None:
    """Remove that of the weights which are about to be replaced."""
    claim_output(path := folder / CALIBRATION_FILE, overwrite=False)
    path.unlink(missing_ok=True)
