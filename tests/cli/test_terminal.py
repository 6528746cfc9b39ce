"""Control codes in users' ids, column names and file names never reach the terminal."""

import json
import re
import sys
from pathlib import Path

import pytest

from synapse.cli.streams import guarded_streams
from synapse.errors import InputError
from synapse.evaluation.report.cells import Table
from synapse.evaluation.report.terminal import print_tables
from synapse.trial_files import read_trials
from synapse_common.progress import progress

NAME = "a\x1b]0;title\x07\x9b2J\x08b"
CONTROL = re.compile("[\x1b\x07\x9b\x08]")


def test_no_command_prints_them(sample, cli):
    Path("id.jsonl").write_text(json.dumps({"id": NAME, "latent": [1, 2]}))
    Path("columns.csv").write_text(f"label,{NAME},{NAME}\n", encoding="utf-8")
    Path(NAME).mkdir()
    Path(NAME, f"{NAME}.csv").write_text("a,b\n")
    for status, *command in [
        (1, "denoise", "--input", "id.jsonl"),
        (1, "denoise", "--input", "columns.csv"),
        (1, "denoise", "--input", f"{NAME}.jsonl"),
        (2, "status", NAME),
        (1, "epochs", NAME, "-o", "trials.npz"),
        (0, "decode", sample.TRIALS, "-o", f"{NAME}/run.jsonl"),
        (0, "evaluate", f"{NAME}/run.jsonl", "--against", f"{NAME}/run.jsonl", "-o", NAME),
    ]:
        result = cli(*command, status=status)
        assert "title" in result.err
        assert not CONTROL.search(result.out + result.err)


def test_json_keeps_its_values(sample, cli):
    Path("id.jsonl").write_text(json.dumps({"id": NAME, "keywords": ["moss"]}))
    out = cli("denoise", "--input", "id.jsonl", "--json").out
    assert json.loads(out)["id"] == NAME and not CONTROL.search(out)


def test_an_error_is_safe_to_print_from_python():
    with pytest.raises(InputError, match=r"Cannot read a\\u001b\]0;title\\u0007\\u009b2J"):
        read_trials(NAME)


def test_our_own_colours_and_progress_bars_get_through(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with guarded_streams():
        print_tables("Scores", [Table("Title", [NAME], [[NAME]])], "")
        with progress("Outer", total=1, delay=0), progress("Inner", total=1, delay=0):
            print("one\rtwo", file=sys.stderr)
    out, err = capsys.readouterr()
    assert "\x1b[1m" in out and "\x1b]" not in out and "\\u001b" not in out
    assert "\rOuter" in err and "\x1b[A" in err
    assert re.findall(r"\\u\w{4}", err) == ["\\u000d"]
