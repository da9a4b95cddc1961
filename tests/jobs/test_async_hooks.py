"""Whatever an `async def` hook does, the loop that it shares with others goes on."""

import asyncio
import sys

import pytest

from ifcurrent import TaskError
from tests.jobs.tasks import Double


class Awaited(Double):
    async def compute(self, facts, attempt):
        return super().compute(facts, attempt)


def test_a_hook_that_exits_fails_only_its_own_job(world, script):
    store = world.open_store(Awaited)
    script.then(lambda _: sys.exit(1))
    ids = [store.enqueue(Awaited(item)) for item in (1, 2)]
    store.work(until_idle=True, concurrency=1)
    assert [store.job(job_id).code for job_id in ids] == ["SystemExit", None]
    assert world.results() == [40]


@pytest.mark.only(asynchronous=False)
def test_a_hook_that_would_wait_for_its_own_loop_is_told_so(world, store, script):
    script.then(lambda _: store.run(Awaited(2)))
    with pytest.raises(TaskError, match="would wait for ever"):
        store.run(Awaited(1))
    assert world.results() == []


def test_a_tick_that_meets_a_stray_cancellation_is_recorded_as_failed(world, store):
    @getattr(store, "target", store).tick(every=3600)
    async def stray():
        raise asyncio.CancelledError

    store.work(until_idle=True)
    recorded = world.execute("SELECT error FROM ifcurrent_ticks WHERE name = 'stray'")
    assert recorded == [("CancelledError",)]
