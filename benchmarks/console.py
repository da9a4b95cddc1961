"""The console with ten thousand decisions and with a million, when no worker has ever run.

    python -m benchmarks.console [--database sqlite|postgres] [--decisions N]

Prints each page's median time at both sizes, taken in turns, and their ratio.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, closing

import sqlalchemy as sa
from starlette.testclient import TestClient

import ifcurrent
from ifcurrent.console import Operator, create_console
from tests.support.postgres import Postgres

SMALL = 10_000
PAGES = [
    ("/", None),
    ("/metrics", None),
    ("/api/actions", None),
    ("/?outcome=APPLIED&task=Task3", None),
    ("/overview", None),
    ("/", "clinic:7"),
    ("/metrics", "clinic:7"),
]

# A week of five tasks in twenty scopes. One decision in seven is stale, and the next run of the
# same work settles two of those in three.
FILL = """
    WITH RECURSIVE numbers(n) AS (
        SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count),
    runs AS (
        SELECT n, CASE WHEN n % 7 = 1 AND n % 3 > 0 THEN n - 1 ELSE n END AS work,
               :now - 604800.0 * (:count - n) / :count AS at FROM numbers)
    INSERT INTO ifcurrent_decisions
        (id, task, subject, outcome, code, detail, pinned_at, decided_at, keep_until)
    SELECT 'abcdef0123456789abcdef0' || (100000000 + n), 'Task' || (work / 20 % 5), 'work' || work,
        CASE WHEN n % 7 = 0 THEN 'STALE_REJECTED' ELSE 'APPLIED' END,
        CASE WHEN n % 7 = 0 THEN 'PREMISES_CHANGED' END,
        '{' || CASE WHEN n % 7 = 0 THEN :stale ELSE :applied END
            || ', "scopes": ["clinic:' || (work % 20) || '"]}',
        at - 2, at, at + 7776000
    FROM runs"""
STALE = """"changes": [["rooms", "changed", 7]], "versions": [["rooms", "aa", "bb", 40]],
    "refused_by": "premises" """
APPLIED = '"versions": [["rooms", "aa", "aa", 40]]'


def identify(request):
    scope = request.headers.get("scope")
    return Operator("benchmark", scope and [scope])


def prepare(url, count, stack):
    store = stack.enter_context(closing(ifcurrent.Store(url)))
    store.migrate()
    engine = sa.create_engine(url)
    with engine.begin() as tx:
        values = {"count": count, "now": time.time(), "stale": STALE, "applied": APPLIED}
        tx.execute(sa.text(FILL), values)
    engine.dispose()
    client = stack.enter_context(TestClient(create_console(store, identify)))
    began, waits = time.perf_counter(), []
    while True:
        asked = time.perf_counter()
        complete = client.get("/api/actions").json()["complete"]
        waits.append(time.perf_counter() - asked)
        if complete:
            break
        time.sleep(1)
    print(
        f"{count:,} decisions read once in {time.perf_counter() - began:.1f} s; meanwhile "
        f"a request took {statistics.median(waits) * 1000:.0f} ms (median)",
        flush=True,
    )
    return client


def seconds(client, path, scope):
    began = time.perf_counter()
    client.get(path, headers={"scope": scope} if scope else {}).raise_for_status()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--decisions", type=int, default=1_000_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.database == "postgres":
            server = stack.enter_context(Postgres())
            urls = [stack.enter_context(server.database()) for _ in range(2)]
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            urls = [f"sqlite:///{folder}/{name}.db" for name in ("small", "large")]
        clients = [prepare(urls[0], SMALL, stack), prepare(urls[1], options.decisions, stack)]
        for path, scope in PAGES:
            turns = [[seconds(client, path, scope) for client in clients] for _ in range(21)]
            small, large = (statistics.median(side) * 1000 for side in zip(*turns, strict=True))
            name = f"{path} for {scope or 'all scopes'}"
            print(f"{name:45} {small:6.1f} ms {large:6.1f} ms {large / small:5.2f}x")


if __name__ == "__main__":
    main()
