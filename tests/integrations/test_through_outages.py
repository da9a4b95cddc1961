"""These come last by name, since Temporal is slow for a while after its restart."""

from tests.integrations.tasks import Double, Once


def test_a_worker_killed_between_commit_and_acknowledgement_writes_once(fleet, table):
    handle = fleet.send(Once(cell := table.new(), pause=True), lease=5)
    fleet.kill_worker_of(table.committed(cell))
    table.edit(cell, 5)
    # On Redis it is another worker that gives up on the dead one, after its visibility timeout.
    rescuer = fleet.hire(impatient=True)
    verdict = fleet.verdict(handle)
    assert (verdict.outcome, verdict.replayed) == ("APPLIED", True)
    assert (table.written(cell), len(table.attempts(cell))) == ((2, 1), 1)
    fleet.kill(rescuer)
    fleet.hire()


def test_work_in_every_state_survives_a_restart_of_the_broker(fleet, table):
    computing, committed, queued = table.new(), table.new(), table.new()
    handles = [
        fleet.send(Double(computing, ("hold",)), lease=10),
        fleet.send(Double(committed, pause=True), lease=10),
    ]
    table.computing(computing)
    table.committed(committed)
    handles.append(fleet.send(Double(queued), queue="later", lease=10))
    fleet.server.kill()
    table.cue(computing, "go1")
    table.cue(committed, "acknowledge")
    fleet.server.start()
    fleet.hire()  # As a supervisor would: Celery may exit if it acknowledges while reconnecting.
    latecomer = fleet.hire(queue="later", impatient=True)
    assert [fleet.verdict(handle).outcome for handle in handles] == ["APPLIED"] * 3
    assert [table.written(cell) for cell in (computing, committed, queued)] == [(2, 1)] * 3
    fleet.kill(latecomer)
    assert fleet.verdict(fleet.send(Double(table.new()))).outcome == "APPLIED"
