"""Plan costs on generated instances, each solved by replan.py in a fresh process and checked.

python -m benchmarks.planner.costs --sizes 100 1000 5000 --seeds 1 2 3 --seconds 5
"""

import argparse
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from benchmarks.planner.check import check
from benchmarks.planner.generate import Instance, generate

REPLAN = Path(__file__).parents[1] / "replan.py"


def measure(instance: Instance, method: str, seconds: float) -> str:
    with TemporaryDirectory() as folder:
        file = Path(folder, "instance.json")
        file.write_text(json.dumps(instance))
        command = [sys.executable, REPLAN, file, f"--seconds={seconds}", f"--method={method}"]
        began = monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            solution = json.loads(process.stdout.read())
            *_, usage = os.wait4(process.pid, 0)
    took, verdict = monotonic() - began, check(instance, solution)
    if verdict.violations:
        sys.exit(f"{method} broke a hard rule: {verdict.violations[0]}")
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
    return f"{verdict.cost:>10,} {verdict.unplaced:>8} {took:>7.1f} {cpu:>5.1f} {megabytes:>5}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 5000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--methods", nargs="+", default=["greedy", "whole_model", "planner"])
    parser.add_argument("--absent", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    print("  size seed method            cost unplaced seconds   CPU    MB")
    for size, seed in product(arguments.sizes, arguments.seeds):
        instance = generate(size, seed, arguments.absent)
        for method in arguments.methods:
            figures = measure(instance, method, arguments.seconds)
            print(f"{size:>6} {seed:>4} {method:<11} {figures}", flush=True)


if __name__ == "__main__":
    main()
