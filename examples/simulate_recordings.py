"""Write the files of docs/tutorial-recordings.md into this folder, with SIMULATED EEG.

It is noise, in which a face puts a dip on P7 and P8 after 170 ms. No brain is involved.
"""

from pathlib import Path

import numpy as np

RATE, TRIALS = 250, 60
COLUMNS = ["time", "Fz", "Cz", "P7", "P8", "VEOG", "marker"]
EVENTS = "code,label,caption\n1,house,A photograph of a house.\n2,face,A photograph of a face.\n"

random = np.random.default_rng(0)


def write_recording(path: Path) -> None:
    time = np.arange((TRIALS + 2) * RATE) / RATE
    signals, markers = random.normal(0, 15, (len(time), 5)), np.zeros(len(time))
    for second, code in enumerate(random.permutation([1, 2] * (TRIALS // 2)), 1):
        markers[second * RATE] = code
        dip = -10 * np.exp(-(((time - second - 0.17) / 0.03) ** 2))
        signals[:, 2:4] += dip[:, None] * (code == 2)
    time[time > 30.3] += 90  # a pause, inside one trial
    path.parent.mkdir(exist_ok=True)
    table = np.column_stack([time, signals, markers])
    np.savetxt(path, table, "%.6g", ",", header=",".join(COLUMNS), comments="")


Path("recordings").mkdir()
Path("recordings/events.csv").write_text(EVENTS, encoding="utf-8")
for subject in ("sub-01", "sub-02"):
    for run in ("run1", "run2"):
        write_recording(Path(f"recordings/{subject}/{run}.csv"))
Path("later").mkdir()
write_recording(Path("later/sub-01_run3.csv"))
