"""A task as a Temporal workflow of pin, compute and commit activities. See docs/engines.md."""

try:
    import temporalio  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("This adapter needs an extra. Install ifcurrent[temporal].") from error

from ifcurrent.integrations.temporal.steps import activities
from ifcurrent.integrations.temporal.workflows import Guarded, Proposal, order

__all__ = ["Guarded", "Proposal", "activities", "order"]
