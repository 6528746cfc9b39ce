"""Writes stopped_run.journal: a run that version 0.1.0 left when its quota ran out.

It runs on the code of commit ab8ddfc, with tests/ on the path and an empty SYNAPSE_HOME.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from llm_stub import LLMStub
from synapse import sample

DECODE = "decode", sample.TRIALS, "-o", "run.jsonl", "--decoder", "openai:gpt-5-mini"

with LLMStub(fault=lambda request: "quota" if len(stub.requests) > 2 else None) as stub:
    for arguments in [
        ("ingest", sample.EDGES),
        ("index", sample.PAST_TRIALS),
        (*DECODE, "--concurrency", "1"),
    ]:
        command = [sys.executable, "-m", "synapse", *arguments]
        subprocess.run(command, env=os.environ | stub.environment, check=False)
shutil.copy("run.jsonl.journal", Path(__file__).with_name("stopped_run.journal"))
