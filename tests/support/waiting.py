"""Waiting for what another thread or process shows only from outside."""

import time

PATIENCE = 120
"""Seconds after which a test gives up. No passing test waits that long."""


def eventually(look):
    """Return what `look` finds, once it finds something."""
    give_up_at = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < give_up_at, "It never happened."
        time.sleep(0.03)
    return found
