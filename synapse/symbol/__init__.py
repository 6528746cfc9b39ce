"""SYMBOL: image-text retrieval with a graph of the concepts that captions mention together."""
