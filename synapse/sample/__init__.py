"""An illustrative sample. Its edges, trials and latents are made up: no EEG, no ConceptNet."""

from pathlib import Path

EDGES = Path(__file__).with_name("edges.csv")
KINDS = Path(__file__).with_name("kinds.csv")
PAST_TRIALS = Path(__file__).with_name("past_trials.jsonl")
TRIALS = Path(__file__).with_name("trials.jsonl")
