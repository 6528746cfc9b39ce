"""Writing outputs without harm to files that SYNAPSE did not write.

`--overwrite` replaces our own work, and a file that the user named. It never reaches a stranger's
file that lies beside that one, or in an output folder.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import orjson

from synapse_common.atomic import replace_files, replacing
from synapse_common.errors import InputError

REPORT_FILES = ("report.html", "scores.json", "scores.csv", "trial_scores.csv")
PICTURE_MARK = "Drawn by SYNAPSE"  # in a picture's metadata

_LEDGER = ".synapse-report.json"
# Version 0.1.0 kept no ledger, so its files are known by how they begin.
_FIRST_REPORTS = {
    "report.html": r"\s*<!doctype html>.*· SYNAPSE</title>",
    "scores.json": r'\{\n  "(run|decoder)": .*\n  "protocol": "\w+",\n  "method": "',
    "scores.csv": r"\ufeffrun,protocol,breakdown,group,metric,score,score_low,",
    "trial_scores.csv": r"\ufeffid,stimulus,subject,true_label,reference,caption,error",
    "ablation.json": r'\{\n "full": \{.*"chance_mean_recall"',
}


class ReportFolder:
    """A folder claimed for one `kind` of report, such as "evaluation". Make it before slow work.

    It is refused if one of the files `names` is a stranger's, has been edited or is among `inputs`,
    and if the folder holds another kind of report, unless `overwrite` is set.
    """

    def __init__(
        self,
        path: Path,
        kind: str,
        names: Iterable[str] = REPORT_FILES,
        *,
        overwrite: bool = False,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self.path, self._kind, self._overwrite = path, kind, overwrite
        files = [path / name for name in names]
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder for the report.")
        protect_inputs(inputs, files)
        protect_inputs(inputs, [path / name for name in self._own_files(files)])

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Make these files the report, in place of any earlier one."""
        old = self._own_files(self.path / name for name in contents)
        new = {name: _digest(content) for name, content in contents.items()}
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(ledger := self.path / _LEDGER) as last:
            last.write_bytes(self._listing(new.items()))
            replace_files(
                (ledger, self._listing([*old.items(), *new.items()])),  # a kill may leave a mix
                *((self.path / name, content) for name, content in contents.items()),
            )
            for name in old.keys() - new.keys():
                (self.path / name).unlink()

    def _own_files(self, wanted: Iterable[Path]) -> dict[str, str]:
        """The digests of the report that is here, if the `wanted` files may take its place."""
        kind, recorded = self._ledger() or self._first_report()
        own = {
            file.name: digest
            for file in self.path.glob("*")
            for name, digest in recorded
            if file.name == name and file.is_file() and _digest(file.read_bytes()) == digest
        }
        for file in wanted:
            if file.name not in own and is_taken(file):
                raise in_the_way(file)
        if own and kind != self._kind and not self._overwrite:
            raise InputError(
                f"{self.path} holds another kind of report ({kind}). Name another folder, or pass "
                "--overwrite to replace it."
            )
        return own

    def _ledger(self) -> tuple[str, list[tuple[str, str]]] | None:
        if not is_taken(path := self.path / _LEDGER):
            return None
        try:
            ledger = orjson.loads(path.read_bytes())
            return ledger["kind"], [(name, digest) for name, digest in ledger["files"]]
        except (ValueError, KeyError, TypeError):
            raise in_the_way(path) from None

    def _first_report(self) -> tuple[str, list[tuple[str, str]]]:
        found = {
            name: _digest(file.read_bytes())
            for name, start in _FIRST_REPORTS.items()
            if begins_with(file := self.path / name, start)
        }
        is_ablation = begins_with(self.path / "scores.json", r'\{\n  "decoder"')
        kind = "ablation" if is_ablation else "evaluation"
        return "SYMBOL ablation" if "ablation.json" in found else kind, list(found.items())

    def _listing(self, files: Iterable[tuple[str, str]]) -> bytes:
        return orjson.dumps({"kind": self._kind, "files": list(files)})


def require_free(path: Path, overwrite: bool) -> None:
    """Refuse an output that the user named, if something is there."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if is_taken(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def claim_picture(path: Path, overwrite: bool) -> None:
    """Refuse to draw over anything but a picture of ours."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to save the picture in.")
    require_free(path, overwrite or (path.is_file() and PICTURE_MARK.encode() in path.read_bytes()))


def protect_inputs(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Refuse to write over what a command reads, even if SYNAPSE wrote it."""
    present = [output for output in outputs if output.exists()]
    for path in filter(None, inputs):
        if path.exists() and any(map(path.samefile, present)):
            raise InputError(f"The output could replace {path}. Name another folder.")


def is_taken(path: Path) -> bool:
    """Whether writing `path` would lose something. An empty file, as `mktemp` makes, is free."""
    return path.stat().st_size > 0 if path.is_file() else path.exists() or path.is_symlink()


def begins_with(path: Path, pattern: str) -> bool:
    """Whether `path` is a file whose text begins as `pattern`, even if the rest is damaged."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return bool(re.match(pattern, file.read(1 << 14), re.DOTALL))


def in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} is in the way: SYNAPSE did not write it, or it has been changed since. "
        "Move it, or name another output."
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
