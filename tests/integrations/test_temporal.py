from datetime import timedelta

import pytest
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError

from ifcurrent.integrations.temporal import Guarded, order
from tests.integrations.tasks import Double
from tests.support.waiting import eventually


def proposal_of(temporal, handle):
    return eventually(lambda: temporal.call(handle.query, Guarded.proposal))


def answer(temporal, handle, update, proposal, by):
    return temporal.call(handle.execute_update, update, args=[proposal.id, by])


def test_compute_has_its_own_queue_and_never_starts_on_a_stale_ticket(temporal, table):
    edited, deleted = table.new(), table.new()
    handles = [temporal.send(Double(cell), compute_queue="gpu") for cell in (edited, deleted)]
    for handle in handles:
        eventually(lambda h=handle: "ifcurrent.compute" in temporal.records(h))
    table.edit(edited, 5)
    table.delete(deleted)
    worker = temporal.hire(queue="gpu", compute_only=True)  # This one has an AsyncStore.
    assert [temporal.verdict(handle).outcome for handle in handles] == ["APPLIED", "SKIPPED"]
    assert [table.outcomes(handle)[0] for handle in handles] == ["STALE_REJECTED"] * 2
    assert [attempt["pid"] for attempt in table.attempts(edited)] == [worker.pid]
    assert (table.written(edited), table.attempts(deleted)) == ((10, 1), [])
    temporal.kill(worker)


def test_a_sandboxed_workflow_runs_a_task_as_its_child(temporal, table):
    run, cell = temporal.client.execute_workflow, table.new()
    assert temporal.call(run, "Parent", cell, id="parent", task_queue=temporal.queue) == "APPLIED"
    assert table.written(cell) == (2, 1)


def test_a_result_needs_distinct_approvers_and_the_last_learns_the_outcome(temporal, table):
    handle = temporal.send(Double(cell := table.new()), approvals=2)
    proposal = proposal_of(temporal, handle)
    assert proposal.result(Double).value == 2
    temporal.call(handle.signal, Guarded.send_approval, args=[proposal.id, "kim"])
    assert answer(temporal, handle, Guarded.approve, proposal, "kim").outcome is None
    with pytest.raises(WorkflowUpdateFailedError):
        answer(temporal, handle, Guarded.approve, proposal, "")
    assert (proposal_of(temporal, handle).approved_by, table.written(cell)) == (["kim"], (None, 0))
    assert answer(temporal, handle, Guarded.approve, proposal, "lee").outcome == "APPLIED"
    assert (temporal.verdict(handle).outcome, table.written(cell)) == ("APPLIED", (2, 1))


def test_an_approved_result_is_rechecked_and_its_successor_needs_approval_again(temporal, table):
    handle = temporal.send(Double(cell := table.new()), approvals=1)
    first = proposal_of(temporal, handle)
    table.edit(cell, 5)
    assert answer(temporal, handle, Guarded.approve, first, "kim").outcome == "STALE_REJECTED"
    second = proposal_of(temporal, handle)
    temporal.call(handle.signal, Guarded.send_approval, args=[first.id, "lee"])
    with pytest.raises(WorkflowUpdateFailedError) as late:
        answer(temporal, handle, Guarded.approve, first, "lee")
    assert late.value.cause.type == "NOT_WAITING"
    assert (proposal_of(temporal, handle).approved_by, table.written(cell)) == ([], (None, 0))
    temporal.call(handle.signal, Guarded.send_approval, args=[second.id, "kim"])
    assert (temporal.verdict(handle).outcome, table.written(cell)) == ("APPLIED", (10, 1))


def test_a_result_that_is_stale_already_is_not_shown_and_a_rejection_is_final(temporal, table):
    handle = temporal.send(Double(cell := table.new(), ("hold",)), approvals=1)
    table.computing(cell)
    table.edit(cell, 5)
    table.cue(cell, "go1")
    proposal = proposal_of(temporal, handle)
    assert proposal.result(Double).value == 10
    answer(temporal, handle, Guarded.reject, proposal, "kim")
    verdict = temporal.verdict(handle)
    assert (verdict.outcome, verdict.code) == ("CANCELLED", "REJECTED")
    assert table.written(cell) == (None, 0)


def test_a_workflow_is_cancelled_while_it_waits_for_approval(temporal, table):
    handle = temporal.send(Double(cell := table.new()), approvals=1)
    proposal_of(temporal, handle)
    temporal.cancel(handle)
    assert (temporal.was_cancelled(handle), table.written(cell)) == (True, (None, 0))


def test_a_cancellation_after_the_commit_does_not_disown_the_write(temporal, table):
    handle = temporal.send(Double(cell := table.new(), pause=True))
    table.committed(cell)
    temporal.cancel(handle)
    eventually(
        lambda: "TASK_COMPLETED" in temporal.records(handle).partition("CANCEL_REQUESTED")[2]
    )
    table.cue(cell, "acknowledge")
    assert (temporal.verdict(handle).outcome, table.written(cell)) == ("APPLIED", (2, 1))


def test_a_result_over_the_payload_limit_fails_once(temporal, table):
    code, message = temporal.failure(temporal.send(Double(cell := table.new(), ("bloat",) * 3)))
    assert (code, "up to 1 MiB" in message) == ("INVALID_PAYLOAD", True)
    assert (len(table.attempts(cell)), table.written(cell)) == (1, (None, 0))


def test_a_workflow_that_was_given_no_order_fails_instead_of_hanging(temporal):
    start = temporal.client.start_workflow
    handle = temporal.call(start, Guarded.run, {"id": 7}, id="no-order", task_queue=temporal.queue)
    with pytest.raises(WorkflowFailureError):
        temporal.verdict(handle)


@pytest.mark.parametrize("limit", [0, float("inf"), timedelta(minutes=5)], ids=str)
def test_a_limit_on_which_the_workflow_would_hang_is_refused_before_sending(limit):
    for name in ("timeout", "lease"):
        with pytest.raises(ValueError, match="numbers of seconds"):
            order(Double(1), **{name: limit})
