"""Decoding from a Lab Streaming Layer stream, trial by trial."""
