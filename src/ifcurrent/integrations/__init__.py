"""Running tasks inside Temporal or Celery. The engine delivers; the commit stays the store's.

Import `ifcurrent.integrations.temporal` or `.celery`, with the extra of that name installed.
"""

from ifcurrent.integrations.wire import Failed, Verdict

__all__ = ["Failed", "Verdict"]
