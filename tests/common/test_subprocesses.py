import subprocess
import sys
from pathlib import Path

import pytest

from support import wait_until

COMMAND = """
import os, sys, time
from pathlib import Path
from synapse_common.subprocesses import write_in_subprocess

def busy(batches):
    Path("begun").touch()
    time.sleep(600)

def failing(batches):
    parent = os.getppid()
    Path("begun").touch()
    while os.getppid() == parent:
        time.sleep(0.01)
    raise OSError("No one is left to read this.")

if __name__ == "__main__":
    write_in_subprocess(globals()[sys.argv[1]], Path(), batches=range(9), ahead=int(sys.argv[2]))
"""


@pytest.mark.parametrize(("work", "ahead"), [("busy", "0"), ("failing", "1")])
def test_a_writer_with_batches_waiting_ends_with_a_killed_command(work, ahead):
    Path("command.py").write_text(COMMAND)
    arguments = [sys.executable, "command.py", work, ahead]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as command:
        wait_until(Path("begun").exists)
        command.kill()
        assert command.communicate(timeout=60)[0] == b""  # the writer holds this pipe until it ends
