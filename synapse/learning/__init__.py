"""What the front end and SYMBOL share: training, checkpoints and embeddings."""
