"""Plan costs on generated instances, as a Markdown table.

Each is solved by replan.py in a fresh process, timed by the clock, and scored by check.py.

python -m benchmarks.planner.costs --seeds 1 11 --absent 1 3 --plot docs/images/planner.svg
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from benchmarks.planner.check import check
from benchmarks.planner.generate import Instance, generate

REPLAN = Path(__file__).parents[1] / "replan.py"
BASELINES = {"greedy": "Greedy", "whole_model": "One CP-SAT model"}


@dataclass(frozen=True)
class Run:
    cost: int
    seconds: float  # of the whole process
    megabytes: int
    loaded: float  # seconds spent on imports and on reading the instance
    steps: list[dict[str, float]]  # the planner's progress; a baseline has none


def measure(instance: Instance, method: str, seconds: float) -> Run:
    with TemporaryDirectory() as folder:
        file, trace = Path(folder, "instance.json"), Path(folder, "trace.json")
        file.write_text(json.dumps(instance))
        options = [f"--seconds={seconds}", f"--method={method}", f"--trace={trace}"]
        began = monotonic()
        with subprocess.Popen(
            [sys.executable, REPLAN, file, *options], stdout=subprocess.PIPE
        ) as it:
            solution = json.loads(it.stdout.read())
            *_, usage = os.wait4(it.pid, 0)
        took, traced = monotonic() - began, json.loads(trace.read_text())
    verdict = check(instance, solution)
    if verdict.violations:
        sys.exit(f"{method} broke a hard rule: {verdict.violations[0]}")
    return Run(verdict.cost, took, usage.ru_maxrss // 1024, **traced)


def above(cost: float, bound: float) -> float:
    """In per cent."""
    return 100 * (cost - bound) / max(bound, 1)


def cells(runs: dict[str, Run]) -> dict[str, str]:
    planner = runs["planner"]
    bound = planner.steps[-1]["bound"]
    return {BASELINES[name]: f"{run.cost:,}" for name, run in runs.items() if name in BASELINES} | {
        "Planner": f"**{planner.cost:,}**",
        "Above its bound": "best"
        if planner.cost == bound
        else f"{above(planner.cost, bound):.1f}%",
        "First plan": f"{planner.loaded + planner.steps[0]['seconds']:.2f} s",
        "Process": f"{planner.seconds:.1f} s",
        "Memory": f"{planner.megabytes} MB",
    }


def plot(by_size: dict[int, dict[str, Run]], file: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.1 * len(by_size), 3), layout="constrained")
    (panels,) = figure.subplots(ncols=len(by_size), sharey=True, squeeze=False)
    for panel, (size, runs) in zip(panels, by_size.items(), strict=True):
        planner = runs["planner"]
        seconds = [planner.loaded + step["seconds"] for step in planner.steps]
        bound = planner.steps[-1]["bound"]
        costs = [step["cost"] for step in planner.steps]
        panel.step(seconds, [above(cost, bound) for cost in costs], where="post", label="Planner")
        for (name, label), marker in zip(BASELINES.items(), "os", strict=True):
            if run := runs.get(name):
                panel.plot(run.seconds, above(run.cost, bound), marker, label=label)
        panel.set(title=f"{size:,} appointments", xlabel="Seconds", xlim=(0, None))
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_yscale("symlog", linthresh=1, linscale=0.5)
        panel.yaxis.set_major_formatter("{x:,.0f}%")
    panels[0].set(ylabel="Cost above the lower bound", ylim=(-0.2, 50_000))
    labels = panels[0].get_legend_handles_labels()
    figure.legend(*labels, loc="outside lower center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 5000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--absent", type=int, nargs="+", default=[1], help="providers")
    parser.add_argument("--baselines", nargs="*", choices=BASELINES, default=list(BASELINES))
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--plot", type=Path, help="draw the first seed's costs against time")
    arguments = parser.parse_args()
    methods, first = [*arguments.baselines, "planner"], {}
    for seed, absent, size in product(arguments.seeds, arguments.absent, arguments.sizes):
        instance = generate(size, seed, absent)
        runs = {method: measure(instance, method, arguments.seconds) for method in methods}
        row = {"Seed": str(seed), "Absent": str(absent), "Appointments": f"{size:,}"} | cells(runs)
        if not first:
            print(f"| {' | '.join(row)} |\n|{'--:|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
        first.setdefault(size, runs)
    if arguments.plot:
        plot(first, arguments.plot)


if __name__ == "__main__":
    main()
