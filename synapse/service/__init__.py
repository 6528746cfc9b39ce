"""The pipeline over HTTP, and the page for going through a run."""

from synapse.service.app import create_app

__all__ = ["create_app"]
