"""Decoders turn the evidence about a trial into a caption."""
