"""The frozen front end: EEG to a latent and a label, and a latent to keywords."""

from synapse.frontend.frozen import Frontend, load_frontend

__all__ = ["Frontend", "load_frontend"]
