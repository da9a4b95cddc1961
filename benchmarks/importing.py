"""Time and peak memory of `ifcurrent-clinic import appointments`, from start-up to exit.

    python -m benchmarks.importing [--rows 100000] [--postgres]

Each file is imported into a new database, then once more. A tenth of it shows how the cost grows.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from itertools import count, islice, product
from pathlib import Path
from uuid import uuid4

import xlsxwriter

from tests.support.postgres import Postgres

TARGET_SECONDS, TARGET_MB = 30, 500  # for 100,000 rows
HEADER = ["Id", "Doctor", "Specialty", "Patient", "Date", "Time", "Minutes", "Status"]
COMMAND = [sys.executable, "-c", "from ifcurrent_apps.clinic.cli import main; main()"]


def visits(rows: int) -> Iterator[list[object]]:
    """Twenty doctors with full weekdays, and a patient for every second visit."""
    chance = random.Random(1)
    days = (datetime.fromisoformat("2026-01-05T09:00") + timedelta(days=n) for n in count())
    slots = (
        (day + timedelta(minutes=30 * slot), doctor)
        for day in days
        if day.weekday() < 5
        for slot, doctor in product(range(16), range(20))
    )
    for number, (start, doctor) in enumerate(islice(slots, rows)):
        who = [f"Dr. {doctor}", f"Field {doctor % 4}", f"Patient {chance.randrange(rows // 2)}"]
        status = chance.choice(["booked", "confirmed", "completed", "cancelled"])
        yield [f"A{number}", *who, f"{start:%m/%d/%Y}", f"{start:%H:%M}", 30, status]


def write(path: Path, rows: int) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows([HEADER, *visits(rows)])
        return
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for number, row in enumerate(visits(rows), 1):
            sheet.write_row(number, 0, row)


def run(url: str, *args: str, expect: str = "") -> tuple[float, float]:
    """Seconds and peak MB of one command."""
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, "--db", url, *args], stdout=subprocess.PIPE, text=True) as job:
        said = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status or expect not in said:
        sys.exit(f"{args[0]} failed: {said}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, peak


def measure(url: str, file: Path, rows: int) -> list[tuple[float, float]]:
    write(file, rows)
    run(url, "init", "--timezone", "America/New_York", "--hours", "Mon-Fri 09:00-17:00")
    command = ["import", "appointments", str(file), "--month-first"]
    return [run(url, *command, expect=f"{rows:,} {what}") for what in ("added", "unchanged")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Postgres()) if args.postgres else None

        def new_database() -> str:
            if server:
                return stack.enter_context(server.database())
            return f"sqlite:///{folder / uuid4().hex}"

        print(f"{args.rows:,} rows; target for 100,000: {TARGET_SECONDS} s, {TARGET_MB} MB")
        for form in ("csv", "xlsx"):
            file = folder / f"visits.{form}"
            (tenth, _), _ = measure(new_database(), file, args.rows // 10)
            (first, peak), (again, peak_again) = measure(new_database(), file, args.rows)
            print(
                f"{form:4}  {first:5.1f} s, {peak:3.0f} MB, {first / tenth:.1f}x a tenth of it;"
                f"  again {again:5.1f} s, {peak_again:3.0f} MB"
            )


if __name__ == "__main__":
    main()
