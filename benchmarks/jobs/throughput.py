"""Small jobs a second, beside the peers: `python benchmarks/jobs/throughput.py [CASE ...]`.

Needs the `bench` extra. PostgreSQL runs with fsync on, and the cases take turns.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from workload import Bump, BumpAlone, BumpInScope, Postgres, fill, rate, team

import ifcurrent


@dataclass(frozen=True)
class Case:
    contender: str = "ours"
    workers: int = 1
    scopes: int = 0
    sqlite: bool = False
    task: type[Bump] = Bump


CASES = {
    "ifcurrent": Case(),
    "unshared": Case(task=BumpAlone),
    "by-hand": Case("by_hand"),
    "procrastinate": Case("procrastinate"),
    "dbos": Case("dbos"),
    "pgqueuer": Case("pgqueuer"),
    "two-workers": Case(workers=2),
    "many-scopes": Case(scopes=1000),
    "one-scope": Case(scopes=1),
    "sqlite": Case(sqlite=True),
    "sqlite-unshared": Case(sqlite=True, task=BumpAlone),
}


def measure(case: Case, url: str, jobs: int) -> float:
    engine = sa.create_engine(url)
    if case.sqlite:
        engine.raw_connection().execute("PRAGMA journal_mode = WAL")
    fill(engine, jobs, case.scopes or 1)
    if case.contender == "ours":
        ifcurrent.Store(engine, scopes=[team] if case.scopes else []).migrate()
        with engine.begin() as tx:
            for row in range(jobs):
                scoped = case.scopes and BumpInScope(row, row % case.scopes)
                ifcurrent.enqueue(tx, scoped or case.task(row))
    script = Path(__file__).with_name("contenders.py")
    command = [sys.executable, script, case.contender, url, str(jobs)]
    for worker in [subprocess.Popen(command) for _ in range(case.workers)]:
        assert worker.wait() == 0
    try:
        return rate(engine)
    finally:
        engine.dispose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rates = {name: [] for name in options.cases or CASES}
    with Postgres(durable=True) as server:
        for _ in range(options.rounds):
            for name, found in rates.items():
                with server.database() as url, tempfile.TemporaryDirectory() as folder:
                    address = f"sqlite:///{folder}/jobs.db" if CASES[name].sqlite else url
                    found.append(measure(CASES[name], address, options.jobs))
    medians = {name: statistics.median(found) for name, found in rates.items()}
    ours = [name for name in ("ifcurrent", "unshared") if name in medians]
    print(f"{'case':16}{'jobs/s':>8}", *(f"{name + ' / it':>16}" for name in ours))
    for name, median in medians.items():
        print(f"{name:16}{median:8.0f}", *(f"{medians[our] / median:16.2f}" for our in ours))


if __name__ == "__main__":
    main()
