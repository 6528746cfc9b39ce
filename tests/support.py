import os
import shutil
import time

import pytest

from synapse_common.sparse import copy_sparse


def unavailable(reason):
    """Skip for want of a real part. CI must have them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def copy_stores(source, target, **options):
    """`copytree` that keeps holes. Filled in, the smallest Qdrant shard takes 100 MB."""
    shutil.copytree(source, target, copy_function=copy_sparse, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def pass_time(seconds):
    """Move on the clock of hosted calls, so that no test has to race a short deadline."""
    from synapse.decoders.llm.calls import _loop

    loop = _loop(os.getpid())

    def jump():
        ahead = loop.time() - time.monotonic() + seconds
        loop.time = lambda: time.monotonic() + ahead

    loop.call_soon_threadsafe(jump)
