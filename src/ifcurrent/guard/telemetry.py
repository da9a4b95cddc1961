"""OpenTelemetry spans for the steps of the protocol.

OpenTelemetry is never imported from here. Until the application has imported it and set a tracer
provider, a step costs one look-up more.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from ifcurrent.guard.decision import Decision
from ifcurrent.guard.task import Skip, Task

Step = TypeVar("Step", bound=Callable[..., Any])


def traced(step: Step) -> Step:
    """Put a span around a method whose first argument is the task."""
    name = f"ifcurrent.{step.__name__}"

    @wraps(step)
    def call(self: object, task: Task, /, *arguments: Any, **options: Any) -> Any:
        trace: Any = sys.modules.get("opentelemetry.trace")
        # Another thread may be halfway through importing it.
        provider = trace.get_tracer_provider() if hasattr(trace, "get_tracer_provider") else None
        if provider is None or isinstance(provider, trace.ProxyTracerProvider):
            return step(self, task, *arguments, **options)
        # An exception's text may quote personal data, so only its type is recorded.
        with provider.get_tracer("ifcurrent").start_as_current_span(
            name,
            attributes={"ifcurrent.task": task.task_name},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                value = step(self, task, *arguments, **options)
            except Skip as skip:
                span.set_attribute("ifcurrent.code", skip.code)
                raise
            except Exception as error:
                span.set_attribute("error.type", type(error).__qualname__)
                span.set_status(trace.StatusCode.ERROR)
                raise
            if isinstance(value, Decision):
                span.set_attributes(_attributes(value))
            return value

    return cast(Step, call)


def _attributes(decision: Decision) -> dict[str, object]:
    known = {
        "outcome": decision.outcome.value,
        "code": decision.code,
        "replayed": decision.replayed,
        "decision_id": decision.id,
        "job_id": decision.job_id,
    }
    return {f"ifcurrent.{name}": value for name, value in known.items() if value is not None}
