"""Which encoder to train."""

from collections.abc import Sequence
from pathlib import Path

from synapse.errors import InputError
from synapse.frontend import templates
from synapse.frontend.frozen import KIND
from synapse.frontend.settings import FrontendSettings
from synapse.learning.checkpoints import MANIFEST, claim_model_folder, read_manifest
from synapse.trials import Trial

_MOST_CAPTIONS = 20  # templates give a class's words, and a network can tell its captions apart
_OF_NETWORKS = (
    *("epochs", "patience", "batch_size", "learning_rate", "refiner_learning_rate", "loss"),
    *("precision", "devices", "nodes", "image_vectors"),
)


def choose_encoder(
    train: Sequence[Trial], settings: FrontendSettings, folder: Path | None = None
) -> tuple[str, str | None]:
    """The encoder's name and, where "auto" takes a network, why it took no templates."""
    if settings.encoder not in ("auto", templates.NAME):
        return settings.encoder, None
    reason = templates.obstacle(train) or _network_setting(settings)
    if settings.encoder == "auto":
        reason = reason or _more_than_classes(train)
        if folder and not settings.overwrite and _holds_a_network(folder):
            reason = reason or f"{folder} holds a network"
    elif reason:
        raise InputError(f"Templates cannot be trained: {reason}. Try --encoder eegnet.")
    return ("eegnet", reason) if reason else (templates.NAME, None)


def _network_setting(settings: FrontendSettings) -> str | None:
    given = (name for name in _OF_NETWORKS if name in settings.model_fields_set)
    name = next((name for name in given if getattr(settings, name) is not None), None)
    return name and f"--{name.replace('_', '-')} is a setting of networks"


def _more_than_classes(train: Sequence[Trial]) -> str | None:
    if all(t.extra.get("image") or t.extra.get("image_vector") is not None for t in train):
        return "the trials have images to align to"
    count = len({(trial.true_label, trial.reference) for trial in train})
    return f"the trials have {count:,} captions" if count > _MOST_CAPTIONS else None


def _holds_a_network(folder: Path) -> bool:
    """Finished or stopped. The command that began it must still find it its own."""
    claim_model_folder(folder)
    if (folder / MANIFEST).exists():
        return bool(read_manifest(folder, KIND).get("recipe", {}).get("encoder") != templates.NAME)
    return any(folder.glob("[!.]*.resume"))
