"""Saying only what the signal supports: probabilities, and the claim that they allow."""

CALIBRATION_FILE = "calibration.json"  # in a front end's folder
MIN_TRIALS = 20  # to calibrate on
