import os

import pytest


def unavailable(reason):
    """Skip for want of a real part. CI must have them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
