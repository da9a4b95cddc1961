from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest

import ifcurrent
from ifcurrent.testing import advance, drain
from tests.console.client import Client
from tests.console.world import PRIVATE, Form, Notify, Persist, Summarise

ALLOWED = {
    "APPLIED": [],
    "SKIPPED": [],
    "STALE_REJECTED": ["recompute", "dismiss"],
    "RETRYABLE": ["retry", "cancel"],
    "FAILED": ["retry", "dismiss"],
    "CANCELLED": ["dismiss"],
    "MISSED": ["dismiss"],
}


def test_each_outcome_is_kept_apart_and_allows_only_its_own_actions(world, console):
    ids = world.one_of_each()
    for outcome, item_id in ids.items():
        [item] = console.items(outcome=outcome)
        assert (item["id"], item["outcome"]) == (item_id, outcome)
        assert item["actions"] == ALLOWED[outcome]
        for action in {"recompute", "retry", "cancel", "dismiss", "force"} - set(item["actions"]):
            assert console.act(item_id, action).status_code == 409
        assert outcome in console.words(f"/items/{item_id}")
    assert set(console.ids()) == {ids[outcome] for outcome in ids if ALLOWED[outcome]}
    assert world.sql("SELECT * FROM ifcurrent_audit") == []
    assert "Attempt 2 of 2 is due in" in console.words("/")


def test_a_stale_item_says_what_changed_and_puts_a_score_last(world, console):
    item = console.item(world.stale_job(101))
    assert item["code"] == "PREMISES_CHANGED"
    assert item["changes"] == [{"premise": "notes", "kind": "changed", "key": 101}]
    differs = {v["premise"]: v["pinned"] != v["current"] for v in item["versions"]}
    assert differs == {"style": False, "notes": True}
    assert item["arguments"] == {"note": "101"}
    assert list(item["why"]) == item["actions"]
    words = console.words(f"/items/{item['id']}")
    assert words.index("Pinned against") < words.index("Before you act") < words.index("What you")
    assert words.endswith("solver seconds 1.25 feasible yes score 0.93")


def test_a_failed_compare_and_set_and_a_vanished_subject_are_told_apart(world, console):
    tickets = [world.store.pin(Summarise(note)).ticket for note in (101, 102)]
    lost = world.store.commit(Summarise(101), tickets[0], "LOSE THE RACE")
    world.sql("DELETE FROM notes WHERE id = 102")
    gone = world.store.commit(Summarise(102), tickets[1], "text")
    assert "A compare-and-set failed (VERSION_MOVED)" in console.words(f"/items/{lost.id}")
    assert "reading again found NOTE_DELETED" in console.words(f"/items/{gone.id}")


def test_recompute_is_offered_only_where_there_is_a_computation_to_repeat(world, console):
    plain, typed, job = world.stale_run(101), world.stale_proposal(102, Form), world.stale_job(103)
    assert console.item(plain)["actions"] == console.item(typed)["actions"] == ["dismiss"]
    stranger = world.open(tasks=[])
    assert Client.of(stranger).item(job)["actions"] == ["dismiss"]
    stranger.close()


def test_nothing_is_offered_another_run_once_its_deadline_has_passed(small):
    small.race(101)
    small.fault(102, ifcurrent.Permanent("MODEL_REFUSED"))
    small.fault(103, ConnectionError())
    console, deadline = Client.of(small.store), datetime.now(UTC) + timedelta(hours=1)
    ids = [small.work(Summarise(note), deadline=deadline) for note in (101, 102, 103)]
    assert [console.item(id_)["actions"][0] for id_ in ids] == ["recompute", "retry", "retry"]
    with advance(timedelta(hours=2)):
        assert [console.item(id_)["actions"] for id_ in ids] == [["dismiss"]] * 2 + [["cancel"]]
        assert "Its deadline has passed" in console.words(f"/items/{ids[0]}")


def test_retrying_a_job_that_needs_approval_only_gets_as_far_as_the_approval(small):
    small.fault(101, ifcurrent.Permanent("MODEL_REFUSED"))
    console, item_id = Client.of(small.store), small.work(Summarise(101), approvals=1)
    assert console.act(item_id, "retry").is_success
    drain(small.store)
    assert (console.ids(), console.item(item_id)["actions"]) == ([], [])
    assert small.written(101) == (None, 0)


def test_a_later_run_settles_earlier_items_of_the_same_work_only(world, console):
    same = [world.stale_job(101), world.stale_run(101), world.failed(101), world.missed(101)]
    other = world.stale_run(102)
    assert set(console.ids()) == {*same, other}
    applied = world.store.run(Summarise(101))
    assert console.ids() == [other]
    assert f"/items/{applied.id}" in console.ok(f"/items/{same[0]}").text
    again = world.stale_job(101)
    assert console.ids() == [again, other]


def test_the_rounds_of_one_run_or_job_are_one_item(world, console):
    world.race(101, times=3)
    last = world.store.run(Persist(101))
    world.race(102, times=3)
    job = world.work(Persist(102))
    world.race(103, times=2)
    world.store.run(Persist(103))
    assert console.ids() == [job, last.id]
    assert console.item(world.store.decisions(job_id=int(job))[-1].id)["id"] == job


def test_an_action_rechecks_the_item(world, console):
    stale, failed = world.stale_job(101), world.failed(102)
    assert len(console.ids()) == 2
    world.store.run(Summarise(101))
    world.store.retry(int(failed))
    drain(world.store)
    assert "settled already" in console.act(stale, "recompute").json()["detail"]
    assert console.act(failed, "retry").status_code == 409
    assert len(world.store.jobs()) == 2
    assert world.written(101)[1] == world.written(102)[1] == 1


@pytest.mark.parametrize(
    ("cause", "action"),
    [
        ("stale_job", "recompute"),
        ("stale_run", "dismiss"),
        ("failed", "retry"),
        ("retryable", "retry"),
        ("retryable", "cancel"),
    ],
)
def test_clicks_at_the_same_moment_act_once_and_are_audited_once(world, console, cause, action):
    item_id, together = getattr(world, cause)(101), Barrier(4)

    def click(_):
        together.wait()
        return console.act(item_id, action).status_code

    with console, ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(click, range(4))) == [200, 409, 409, 409]
    audit = world.sql("SELECT actor, action, item FROM ifcurrent_audit")
    assert audit == [("ola", action, item_id)]
    assert f"ola chose to {action}" in console.words("/overview")
    assert "ola" in [step["by"] for step in console.item(item_id)["history"]]
    drain(world.store)
    assert world.written(101)[1] == (action in ("recompute", "retry"))


def test_a_dismissed_entry_that_fails_again_comes_back(world, console):
    item_id = world.failed(101)
    console.act(item_id, "dismiss")
    assert console.ids() == []
    world.fault(101, ifcurrent.Permanent("AGAIN"))
    world.store.retry(int(item_id))
    drain(world.store)
    assert [item["code"] for item in console.items()] == ["AGAIN"]


def test_an_entry_recomputed_by_the_application_leaves_the_queue(world, console):
    item_id = world.stale_job(101)
    assert console.ids() == [item_id]
    fresh = world.store.recompute(int(item_id))
    assert "0 Recompute" in console.words("/")
    assert console.item(item_id)["recomputed_as"] == fresh
    assert "Not decided yet" in console.words(f"/items/{fresh}")


def test_a_message_offers_no_retry_while_the_leader_is_silent(world, console):
    world.pager_is_down = True
    item_id = world.work(Notify(101))
    item = console.item(item_id)
    assert item["actions"] == ["retry", "cancel"]
    assert item["questions"][-1]["lines"][0] == "The breaker of pager-1 is closed."
    with advance(200):
        assert console.ids(outcome="RETRYABLE") == []
        assert console.ids(outcome="DEGRADED_REVIEW") == [item_id]
        assert console.item(item_id)["questions"][-1]["answered"] is False
        assert console.act(item_id, "retry").status_code == 409


def test_filters_combine(world, console):
    first = world.stale_run(101)
    between = datetime.now(UTC)
    second, third = world.stale_run(201), world.stale_job(102)
    fourth = world.stale_proposal(103, Form)
    assert console.ids(scope="ward:1") == [fourth, third, first]
    assert console.ids(scope="ward:1", task="Summarise", outcome="stale_rejected") == [third, first]
    assert console.ids(until=between.isoformat()) == [first]
    assert console.ids(since=between.isoformat(), scope="ward:2") == [second]
    assert console.ids(since=(between + timedelta(days=1)).date().isoformat()) == []
    assert len(console.get(f"/api/actions?since={between.isoformat()}").json()["items"]) == 3
    assert "Nothing matches" in console.words("/", task="Nobody", scope="", outcome="")


def test_paging_meets_each_item_once_even_as_items_leave(world, console):
    ids = [world.stale_run(100 + n) for n in range(5)] + [world.cancelled(n) for n in (110, 111)]
    world.sql("UPDATE ifcurrent_decisions SET decided_at = 1700000000")
    seen, query = [], {}
    while query is not None:
        page = console.ok("/api/actions", limit=2, **query).json()
        seen += [item["id"] for item in page["items"]]
        assert console.act(seen[-1], "dismiss").status_code == 200
        query = page["next"] and {"cursor": page["next"]}
    assert sorted(seen) == sorted(ids)


def test_nothing_private_is_shown_anywhere(world, console):
    ids = [*world.one_of_each().values(), world.stale_run(110), world.stale_proposal(111)]
    ids.append(world.parked(120))
    paths = ["/", "/overview", "/status", "/health", "/metrics", "/api/actions"]
    for path in paths + [f"{base}/{id_}" for base in ("/items", "/api/actions") for id_ in ids]:
        assert PRIVATE.lower() not in console.ok(path).text.lower(), path
    assert "builtins.ConnectionError" in console.words(f"/items/{ids[2]}")


def test_an_async_store_has_the_same_console(world):
    item_id, store = world.stale_job(101), world.open(ifcurrent.AsyncStore)
    world.stale_run(102)
    with Client.of(store) as console:
        assert len(console.ids()) == 2
        assert console.act(item_id, "recompute").status_code == 200
        assert console.ok("/health").json() == {"status": "UP", "degraded": []}
        assert console.metric("decisions_total", outcome="STALE_REJECTED") == 2
        console.portal.call(store.close)
    drain(world.store)
    assert world.written(101) == (f"{PRIVATE.upper()}!", 1)
