"""A user's own workflow, in Temporal's sandbox, with a guarded task as one of its steps."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from ifcurrent.integrations.temporal import Guarded, order
    from tests.integrations.tasks import Double


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, cell: int) -> str:
        child_id = f"{workflow.info().workflow_id}-double"
        verdict = await workflow.execute_child_workflow(
            Guarded.run, order(Double(cell)), id=child_id
        )
        return verdict.outcome.name
