"""One drill for each runbook: cause the real fault, then follow the numbered steps."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from threading import Event

import pytest

import ifcurrent
from ifcurrent.testing import advance, drain
from tests.console.client import Client
from tests.console.world import PRIVATE, Notify, Summarise, World
from tests.support.postgres import Postgres

EDITED = f"{PRIVATE.upper()}!"


def test_recompute_a_stale_result(world, console):
    job, plain = world.stale_job(101), world.stale_run(102)
    assert world.written(101) == world.written(102) == (None, 0)
    item = console.item(job)  # 1 and 2
    assert (item["scopes"], item["runbook"]) == (["ward:1"], "recompute-a-stale-result")
    assert item["changes"] == [{"premise": "notes", "kind": "changed", "key": 101}]
    fresh = console.act(job, "recompute").json()["recomputed_as"]  # 4
    assert "Start the work again where it came from" in console.words(f"/items/{plain}")  # 5
    world.store.run(Summarise(102))
    drain(world.store)
    assert console.item(fresh)["outcome"] == "APPLIED"  # 6
    assert console.items() == []
    assert world.written(101) == world.written(102) == (EDITED, 1)


def test_reprocess_a_stale_command_without_getting_round_its_approvals(world, console):
    item = console.item(world.stale_proposal(101, approvers=("kim", "lee")))
    assert item["runbook"] == "reprocess-a-stored-command"
    assert item["questions"][3]["lines"][0].startswith("Yes. One ticket")  # 1
    assert console.act(item["id"], "retry").status_code == 409
    fresh = console.act(item["id"], "recompute").json()["recomputed_as"]  # 3
    for approver in ("kim", "lee"):  # 4
        drain(world.store)
        assert console.item(fresh)["actions"] == []
        assert world.written(101) == (None, 0)
        world.store.approve(fresh, by=approver)
    assert world.written(101) == (EDITED, 1)
    assert console.items() == []


def test_reprocess_a_failed_command(world, console):
    job_id = world.store.propose(Summarise(101), world.store.pin(Summarise(101)).ticket, "kept")
    world.sql("ALTER TABLE notes RENAME COLUMN summary TO abstract")
    world.store.approve(job_id, by="kim")
    assert console.item(job_id)["outcome"] == "RETRYABLE"
    console.act(job_id, "retry")  # 5
    drain(world.store)
    assert console.item(job_id)["outcome"] == "FAILED"
    world.sql("ALTER TABLE notes RENAME COLUMN abstract TO summary")  # 6
    console.act(job_id, "retry")
    drain(world.store)
    assert world.written(101) == ("kept", 1)
    assert console.items() == []


@pytest.mark.parametrize(
    ("damage", "answer"),
    [
        ("DELETE FROM ifcurrent_decisions", "no longer on record"),
        ("UPDATE ifcurrent_decisions SET job_id = 77", "not under this entry's lease"),
        ("UPDATE ifcurrent_jobs SET ticket = 'ifc1.cut'", "cannot be read"),
    ],
)
def test_review_a_command_whose_evidence_is_gone(small, damage, answer):
    console, item_id = Client.of(small.store), small.stale_proposal(101)
    small.sql(damage)
    assert console.ids(outcome="DEGRADED_REVIEW") == [item_id]
    assert answer in console.words(f"/items/{item_id}")  # 1
    assert console.item(item_id)["actions"] == ["dismiss"]
    console.act(item_id, "dismiss")  # 2
    assert console.items() == []


def test_degraded_notifications(world, console):
    held, misleading = world.parked(110), world.work(Notify(120))
    with advance(400):
        assert world.store.run(Summarise(101)).outcome == "APPLIED"
        assert console.degraded() == ["BREAKER_OPEN", "BACKLOG_OLD", "LEADER_SILENT"]  # 1
        assert "on HTTP_503, and holds back 2 messages" in console.words("/status")
        assert console.item(held)["runbook"] == "degraded-notifications"
        assert not any("retry" in item["actions"] for item in console.items())
        assert console.act(misleading, "cancel").is_success  # 6
    world.later(800)  # 2
    world.later(900)  # This probe is one message's last attempt.
    world.pager_is_down = False  # 3
    with advance(2000):
        drain(world.store)
        assert console.degraded() == []  # 7
        [failed] = console.ids(outcome="FAILED")
        console.act(failed, "retry")
        drain(world.store)
        assert console.ids() == [misleading]
    assert sorted(world.sent) == list(range(110, 116))


def test_failed_retention(world, console):
    world.sql("ALTER TABLE ifcurrent_audit RENAME TO misplaced")
    drain(world.store)
    assert console.degraded() == ["RETENTION_FAILED"]  # 1
    assert console.metric("retention_failed") == 1
    world.sql("ALTER TABLE misplaced RENAME TO ifcurrent_audit")  # 5
    world.later(61)
    assert console.degraded() == []


def test_database_outage():
    computing, crashed, stop = Event(), Event(), Event()
    with Postgres() as server, server.database() as url, closing(World(url)) as world:
        console, job_id = Client.of(world.store), world.store.enqueue(Summarise(101))
        world.meanwhile[101].append(lambda: (computing.set(), crashed.wait()))
        with closing(world.open(patience=60)) as store, ThreadPoolExecutor(1) as pool:
            pool.submit(store.work, lease=2, stop=stop)
            try:
                assert computing.wait(60)
                assert console.degraded() == []
                server.stop()
                crashed.set()
                health = console.get("/health")  # 1
                assert (health.status_code, health.json()["down"][0][:8]) == (503, "DATABASE")
                assert console.metric("up") == 0
                assert "/runbooks/database-outage" in console.get("/").text
                server.start()  # 2 and 3
                assert console.ok("/health").json()["status"] == "UP"  # 4
                while console.item(job_id)["outcome"] != "APPLIED":  # 5
                    time.sleep(0.2)
            finally:
                crashed.set()
                stop.set()
        assert console.items() == []  # 6
        assert world.written(101) == (PRIVATE.upper(), 1)


def test_a_lease_that_is_taken_back_is_counted(world, console):
    job_id = world.store.enqueue(Summarise(101))
    world.sql("UPDATE ifcurrent_jobs SET state = 'running', attempts = 0, lease_until = 1")
    drain(world.store)
    assert console.metric("recovered_leases_total") == 1
    assert "the lease was taken back" in console.words(f"/items/{job_id}")


@dataclass(frozen=True)
class BrokenSummarise(Summarise):
    task_name = "Summarise"

    def apply(self, tx, summary):
        super().apply(tx, summary)
        raise ifcurrent.Permanent("NEW_BUG")


@dataclass(frozen=True)
class Translate(Summarise):
    pass


def test_roll_back_a_release(world, console):
    world.sql("ALTER TABLE ifcurrent_jobs ADD COLUMN priority INTEGER")
    world.sql("UPDATE ifcurrent_schema SET version = version + 1")
    with closing(world.open(tasks=[BrokenSummarise, Translate])) as release:
        release.enqueue(BrokenSummarise(101))
        drain(release)
        unknown = release.enqueue(Translate(102))
    assert "Summarise 0 – – 1" in console.words("/overview")  # noqa: RUF001 (1)
    world.store.migrate()  # 4 and 5
    assert console.degraded() == []
    for item_id in console.ids(outcome="FAILED", task="Summarise"):  # 6
        console.act(item_id, "retry")
    with advance(400):
        drain(world.store)
        assert console.degraded() == ["BACKLOG_OLD"]  # 8
        assert "Translate waiting 1" in console.words("/status")
    assert world.written(101) == (PRIVATE.upper(), 1)
    assert world.store.job(unknown).attempts == 0
    world.sql("UPDATE ifcurrent_schema SET readable_from = version")
    assert "A newer ifcurrent" in console.get("/health").json()["down"][0]  # 3
