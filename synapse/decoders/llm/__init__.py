"""Decoding with a hosted or local language model."""
