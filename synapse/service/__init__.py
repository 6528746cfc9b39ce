"""The pipeline over HTTP, and the page that explains a trial."""

from synapse.service.app import create_app

__all__ = ["create_app"]
