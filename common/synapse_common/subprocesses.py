"""Running an embedded engine's writes in a process of its own.

On a full disk Qdrant Edge dies of a bus error and Ladybug aborts, and neither can be caught. This
file is also the script of that process.
"""

import errno
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

_NO_SPACE = os.strerror(errno.ENOSPC)
_ALMOST_NO_BYTES = 1 << 20


def write_in_subprocess(
    function: Callable[..., None],
    folder: Path,
    *arguments: Any,
    batches: Iterable[Any] = (),
    ahead: int = 1,
) -> None:
    """Call `function(*arguments, batches)`, which writes in `folder`. A failure is an `OSError`.

    The function's file is run without its package, so keep that file's imports light. The process
    takes `ahead` batches early (0: all), and only then can it see that this one was killed.
    """
    call = function.__code__.co_filename, function.__name__, arguments
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(ahead)],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    ) as writer:
        assert writer.stdin and writer.stderr
        try:
            with suppress(BrokenPipeError):  # it has died, and says why below
                for message in chain([call], batches, [None]):
                    pickle.dump(message, writer.stdin)
                    writer.stdin.flush()
            said = " ".join(writer.stderr.read().decode(errors="replace").split())
            status = writer.wait()
        finally:
            with suppress(BrokenPipeError):
                writer.stdin.close()
    if status:
        raise_if_full(folder, said)
        raise OSError(f"the engine stopped with status {status} ({said[-300:] or 'no message'})")


def raise_if_full(folder: Path, said: str) -> None:
    """For a process that failed in `folder`: what an engine says seldom names a full disk."""
    is_said = _NO_SPACE in said or "Not enough space" in said
    if is_said or shutil.disk_usage(folder).free < _ALMOST_NO_BYTES:
        raise OSError(errno.ENOSPC, _NO_SPACE)


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash would leave a core file
    messages: Queue[Any] = Queue(int(sys.argv[1]))
    Thread(target=_receive, args=[messages]).start()
    try:
        file, name, arguments = messages.get()
        runpy.run_path(file)[name](*arguments, iter(messages.get, None))
    except BaseException as error:
        with suppress(OSError):  # the command may have been killed
            print(error, file=sys.stderr, flush=True)
        os._exit(1)  # at once, before the engine frees the room that shows the cause
    os._exit(0)


def _receive(messages: Queue[Any]) -> None:
    """Ends the process when its input closes, so that it never outlives a killed command."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
