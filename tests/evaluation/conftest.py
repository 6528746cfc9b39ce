import json
from pathlib import Path

import pytest

THINGS = ["dog", "piano", "pizza", "mushroom", "train", "camera", "horse", "guitar"]
PLACES = ["park", "room", "kitchen", "forest", "station", "studio", "field", "garden"]


@pytest.fixture
def records():
    """Eight stimuli and three subjects. Subject 1 is always right, and the others half right."""
    return [
        {
            "id": f"{thing}-{subject}",
            "stimulus": f"{thing}.jpg",
            "subject": subject,
            "true_label": thing,
            "reference": f"A small {thing} in the {place}.",
            "caption": f"A small {thing} in the {place}." if subject == 1 else f"One big {thing}.",
        }
        for thing, place in zip(THINGS, PLACES, strict=True)
        for subject in (1, 2, 10)
    ]


@pytest.fixture
def save():
    def write(records, name="run.jsonl"):
        Path(name).write_text("".join(json.dumps(r) + "\n" for r in records), encoding="utf-8")
        return Path(name)

    return write
