"""Build the inputs and print our ratio to each peer: `python -m benchmarks [WORD...]`."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.inputs import Inputs
from benchmarks.jobs import JOBS, Job


def row(job: Job, inputs: Inputs, runs: int) -> tuple[str, bool]:
    """A line of the table, and whether the outputs agreed."""
    commands, folders = job.commands(inputs), [inputs.folder / name for name in ("ours", "peer")]
    pairs = list(zip(commands, folders, strict=True))
    peak, _ = (command.observe(folder) for command, folder in pairs)  # this also warms the cache
    agreed = job.agree(*folders)
    times = [[command.seconds(folder) for command, folder in pairs] for _ in range(runs)]
    for folder in folders:
        shutil.rmtree(folder)
    own, peer = map(median, zip(*times, strict=True))
    ratio = f"{peer / own:.2f}" + " (short)" * (peer / own < job.goal) + " WRONG" * (not agreed)
    cells = [job.name, job.peer_name, f"{peer:.3f}", f"{own:.3f}", ratio]
    cells += [f"{job.goal:.2g}" if job.goal else "", f"{peak / 1e6:.0f}"]
    return f"| {' | '.join(cells)} |", agreed


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs with one of these in the name")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each (default: 5)")
    folder = Path(tempfile.gettempdir(), "benchmark-inputs")
    parser.add_argument("--folder", type=Path, default=folder, help="for 10 GB of inputs, kept")
    args = parser.parse_args()
    inputs, all_agreed = Inputs(args.folder), True
    print("| Job | Peer | Peer, s | Ours, s | Ratio | Goal | Our peak memory, MB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for job in JOBS:
        if not args.words or any(word in job.name for word in args.words):
            line, agreed = row(job, inputs, args.runs)
            print(line, flush=True)
            all_agreed &= agreed
    return 0 if all_agreed else 1


if __name__ == "__main__":
    sys.exit(main())
