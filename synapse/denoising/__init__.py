"""Equations 2-4: pruning keywords by the graph, and finding facts."""
