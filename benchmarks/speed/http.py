"""`synapse serve` beside the paper's code behind the same server. It needs wrk."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

from fastapi import FastAPI

from benchmarks import baseline
from benchmarks.harness import SYNAPSE
from benchmarks.speed.bench import PAPER, Bench, Row, Rows, seconds
from synapse_graph.neo4j.local import free_port

WARM_UP_REQUESTS = 3_000  # the slice of the graph is cut again until it holds every word
SECONDS = 5
BATCH = 250

# Each request draws its own 15 words, so no trial comes twice.
WRK_SCRIPT = """
local words = {%s}
math.randomseed(os.time())
function request()
  local trial, taken = {}, {}
  while #trial < 15 do
    local word = words[math.random(#words)]
    if not taken[word] then trial[#trial + 1], taken[word] = word, true end
  end
  local body = '{"keywords": ["' .. table.concat(trial, '", "') .. '"]}'
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end
function done(all)
  local e = all.errors
  print(all.requests, all.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout)
end
"""

baseline_app = FastAPI()


@baseline_app.post("/v1/denoise")
def baseline_denoise(trial: dict[str, list[str]]) -> dict[str, object]:
    kept, facts = baseline.denoise(Path(os.environ["BASELINE_DATABASE"]), trial["keywords"])
    return {"kept": kept, "facts": facts}


def requests(bench: Bench) -> Rows:
    """The time of a request is that of the run over their number."""
    words = sorted({word for words in bench.lists(5000) for word in words if word.isascii()})
    Path("requests.lua").write_text(WRK_SCRIPT % ", ".join(map(json.dumps, words)))
    os.environ["BASELINE_DATABASE"] = str(bench.database)
    uvicorn = [sys.executable, "-m", "uvicorn", "--log-level=warning"]
    with (
        serving([*SYNAPSE, "serve"]) as ours,
        serving([*uvicorn, f"{__name__}:baseline_app"]) as theirs,
    ):
        warmed = 0.0
        while warmed < WARM_UP_REQUESTS:
            warmed += 2 * _rate(ours, 1, 2)
        _rate(theirs, 1, 2)
        for clients in 1, 32:
            work = f"`POST /v1/denoise`, {clients} at once"
            own, other = (1 / _rate(server, clients, SECONDS) for server in (ours, theirs))
            yield Row(work, own, PAPER, other)
        body = json.dumps([{"keywords": words} for words in bench.lists(BATCH)]).encode()
        post = Request(f"{ours}/v1/denoise", body, {"Content-Type": "application/json"})
        own = seconds(lambda: urlopen(post).read()) / BATCH
        yield Row(f"The same, each of a batch of {BATCH}", own, PAPER, other)


def _rate(server: str, clients: int, duration: int) -> float:
    options = ["-t1", f"-c{clients}", f"-d{duration}", "--timeout=60s", "-s", "requests.lua"]
    output = subprocess.check_output(["wrk", *options, f"{server}/v1/denoise"], text=True)
    count, elapsed, errors = map(float, output.splitlines()[-1].split())
    assert not errors
    return count / elapsed


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/openapi.json"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
