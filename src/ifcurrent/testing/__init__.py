"""Races on demand, for your own tasks, on a real database.

with ifcurrent.testing.after_read(store, Summarise(7)) as race:
    edit_the_document()
assert race.decision.outcome == "STALE_REJECTED"
assert not race.written
"""

from ifcurrent.testing.draining import drain
from ifcurrent.testing.race import Race, after_read, inside_commit
from ifcurrent.testing.time_travel import advance

__all__ = ["Race", "advance", "after_read", "drain", "inside_commit"]
