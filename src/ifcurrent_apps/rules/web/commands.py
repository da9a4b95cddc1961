import typer

from ifcurrent_apps.rules.models import Models
from ifcurrent_apps.rules.scanning.commands import Minutes
from ifcurrent_apps.rules.scanning.periodic import RESCAN_MINUTES, rescan_periodically
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.terminal import Judge, Model, Timeout, say, service_of
from ifcurrent_apps.site import accounts, first_run
from ifcurrent_apps.site.command import AllowHost, Host, Port


def serve(
    ctx: typer.Context,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    allow_host: AllowHost = None,
    rescan: Minutes = RESCAN_MINUTES,
    model: Model = None,
    judge: Judge = None,
    timeout: Timeout = Models.timeout,
) -> None:
    """Serve the pages, API and console. Also does all that `work` does."""
    from ifcurrent_apps.rules.web.app import make_app  # no other command should wait for FastAPI
    from ifcurrent_apps.site import web

    service = service_of(ctx, Models(model, judge or model, timeout))
    rescan_periodically(service, rescan)
    if owner := _local_owner(service):
        say(f"The command line knows you as {owner}. Set up with that name to keep one account.")
    web.serve(
        make_app(service, hosts=allow_host or []),
        host=host,
        port=port,
        worker=lambda stop: service.store.work(stop=stop, grace=10),
    )


def _local_owner(service: Service) -> str | None:
    """Under a second name they would count as two people, and could not approve their own work."""
    with service.engine.connect() as tx:
        if not (first_run.is_open(tx) and (workspace_id := first_run.first_tenant(tx))):
            return None
        return min(accounts.people(tx, workspace_id), key=lambda person: person.id).name
