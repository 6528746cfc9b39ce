"""A real file system that a test can fill: a tmpfs in a mount namespace of its own."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support import unavailable

_MOUNT = 'mount -t tmpfs -o size=256m tmpfs "$0" && echo mounted && read -r _'


class SmallDisk:
    """Commands see it as the folder `disk`. This process sees it as `path`."""

    def __init__(self, folder, holder):
        self.path = Path(f"/proc/{holder}/root{folder}")
        self._enter = ["nsenter", f"-t{holder}", "-U", "-m", "--preserve-credentials", "-w"]
        self._environment = {"SYNAPSE_HOME": str(folder / "home")}

    def run(self, *arguments, status=0):
        command = [*self._enter, sys.executable, "-m", "synapse", *map(str, arguments)]
        environment = os.environ | self._environment
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert status in (None, done.returncode), done.stderr
        return done

    def leave_free(self, size):
        (filler := self.path / "filler").unlink(missing_ok=True)
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, max(1, shutil.disk_usage(self.path).free - size))

    def files(self):
        """What each file is, so that a new, a changed or a lost one shows. Locks are empty."""
        return {
            str(file.relative_to(self.path)): (stat.st_size, stat.st_mtime_ns)
            for file in self.path.rglob("*")
            if file.is_file() and file.name != "filler" and file.suffix != ".lock"
            if (stat := file.stat())
        }

    def fails_cleanly(self, free, *arguments):
        """With `free` bytes left, the command gives one error line and changes no file."""
        self.leave_free(free)
        before = self.files()
        said = self.run(*arguments, status=1).stderr
        *_, last = said.splitlines()
        assert last.startswith("Error: ") and "No space left on device" in last, said
        assert "Traceback" not in said
        assert self.files() == before
        return said


@contextmanager
def small_disk():
    (folder := Path("disk").resolve()).mkdir()
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _MOUNT, folder]
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        unavailable("A full disk is made with Linux's unshare and nsenter.")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as holder:  # ends when its input closes
        if not holder.stdout.readline():
            unavailable(f"This machine forbids a private tmpfs: {holder.stderr.read()}")
        yield SmallDisk(folder, holder.pid)
