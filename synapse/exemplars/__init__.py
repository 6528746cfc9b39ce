"""Captioned trials in Qdrant, and the lookup of equation 5."""

from synapse.exemplars.index import ExemplarIndex, IndexReport, IndexSummary

__all__ = ["ExemplarIndex", "IndexReport", "IndexSummary"]
