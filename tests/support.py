import os
import time

import pytest


def unavailable(reason):
    """Skip for want of a real part. CI must have them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
