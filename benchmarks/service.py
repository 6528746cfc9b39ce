"""`synapse serve` beside the baseline behind the same server, on a full-size graph.

Needs wrk, a graph (`synapse ingest DUMP`) and the baseline's database
(`python benchmarks/baseline.py ingest DUMP DATABASE`). All requests go to loopback.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import urlopen

from fastapi import FastAPI

from benchmarks import baseline
from benchmarks.denoise import keyword_lists
from benchmarks.harness import SYNAPSE
from synapse_graph.neo4j.local import free_port

WARM_UP_REQUESTS = 5_000  # the slice of the graph is cut again until it holds every word
SOAK_REQUESTS = 100_000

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
  if wrk.path == "/v1/concepts/" then return wrk.format("GET", wrk.path .. trial[1]) end
  local body = '{"keywords": ["' .. table.concat(trial, '", "') .. '"]}'
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end
function done(all, latency)
  local e = all.errors
  print(all.requests, all.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""

baseline_app = FastAPI()


@baseline_app.post("/v1/denoise")
def baseline_denoise(trial: dict[str, list[str]]) -> dict[str, object]:
    kept, facts = baseline.denoise(Path(os.environ["BASELINE_DATABASE"]), trial["keywords"])
    return {"kept": kept, "facts": facts}


class Load(NamedTuple):
    requests: float
    seconds: float
    p50: float
    p99: float
    errors: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    def __str__(self) -> str:
        times = f"p50 {self.p50:7.1f} ms, p99 {self.p99:7.1f} ms"
        return f"{self.rate:7.1f} requests/s, {times}, {self.errors:.0f} errors"


def load(script: Path, url: str, clients: int, seconds: int) -> Load:
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout=60s", "-s", script, url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return Load(*map(float, output.splitlines()[-1].split()))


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


def compare(script: Path, ours: str, seconds: int) -> None:
    first = load(script, f"{ours}/v1/denoise", 1, 2)
    print(f"SYNAPSE, its first 2 s {first}")
    warmed = first.requests
    while warmed < WARM_UP_REQUESTS:
        warmed += load(script, f"{ours}/v1/denoise", 1, 2).requests
    uvicorn = [sys.executable, "-m", "uvicorn", "--log-level=warning"]
    with serving([*uvicorn, "benchmarks.service:baseline_app"]) as theirs:
        load(script, f"{theirs}/v1/denoise", 1, 3)
        for clients in (1, 32):
            own, other = (load(script, f"{u}/v1/denoise", clients, seconds) for u in (ours, theirs))
            print(f"SYNAPSE,  {clients:2} at once   {own}, {own.rate / other.rate:.1f}x")
            print(f"baseline, {clients:2} at once   {other}", flush=True)
    concepts = load(script, f"{ours}/v1/concepts/", 1, 3)
    print(f"/v1/concepts, 1 at once{concepts} (a word that is not in the graph gets 404)")


def soak(script: Path, url: str) -> None:
    requests = errors = 0.0
    while requests < SOAK_REQUESTS:
        step = load(script, f"{url}/v1/denoise", 32, 15)
        requests, errors = requests + step.requests, errors + step.errors
        with urlopen(f"{url}/metrics") as metrics:
            [resident] = re.findall(rb"\nprocess_resident_memory_bytes (\S+)", metrics.read())
        memory = f"{float(resident) / 1e6:.0f} MB"
        print(f"{requests:9,.0f} requests, {errors:.0f} errors, {memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="the baseline's")
    parser.add_argument("--seconds", type=int, default=8, help="of each measurement")
    parser.add_argument("--soak", action="store_true", help="watch memory over 100,000 requests")
    arguments = parser.parse_args()
    os.environ["BASELINE_DATABASE"] = str(arguments.database)
    words = {word for words in keyword_lists(5000, seed=0) for word in words if word.isascii()}
    with TemporaryDirectory() as folder, serving([*SYNAPSE, "serve"]) as url:
        script = Path(folder, "requests.lua")
        script.write_text(WRK_SCRIPT % ", ".join(map(json.dumps, sorted(words))))
        if arguments.soak:
            soak(script, url)
        else:
            compare(script, url, arguments.seconds)


if __name__ == "__main__":
    main()
