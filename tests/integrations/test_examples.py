from tests.docs.test_pages import ROOT, execute, program_of

EXAMPLES = {
    "temporal": """
import asyncio
print(asyncio.run(shout_on_temporal("{}")))
""",
    "celery": """
from celery.contrib.testing.worker import start_worker
with start_worker(app := make_app("redis://{}"), perform_ping_check=False, shutdown_timeout=60):
    print(shout_on_celery(app))
""",
}


def test_the_example_in_the_docs_runs_on_a_server(fleet, tmp_path):
    page = program_of((ROOT / "docs/engines.md").read_text(encoding="utf-8"))
    done = execute(page + EXAMPLES[fleet.engine].format(fleet.server.address), tmp_path)
    assert "APPLIED" in done.stdout, done.stderr
