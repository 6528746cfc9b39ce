"""Questions that people and models put to the graph and the index."""
