from typing import Annotated

import typer

from ifcurrent_apps.clinic.desk import Desk, Settings
from ifcurrent_apps.clinic.store import Service, open_service
from ifcurrent_apps.site.command import AllowHost, Host, Port


def serve(
    ctx: typer.Context,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    allow_host: AllowHost = None,
) -> None:
    """Serve the pages, the API and the console, with a worker."""
    settings = Settings.of(ctx)
    now = Desk.of(ctx).now if settings.now else None  # it is read on a clinic's clock
    _serve(open_service(settings.engine(ctx), now), host, port, allow_host or [])


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Open a filled clinic instead.")] = False,
    port: Port = 8000,
) -> None:
    """Watch a plan go stale as the desk books, and the next one land."""
    from ifcurrent_apps.clinic.demo import demo_service, run_demo

    if not serve:
        return run_demo(typer.echo)
    with demo_service(typer.echo) as service:
        return _serve(service, "127.0.0.1", port, [])


def _serve(service: Service, host: str, port: int, hosts: list[str]) -> None:
    from ifcurrent_apps.clinic.web.app import make_app
    from ifcurrent_apps.site import web

    web.serve(
        make_app(service, hosts=hosts),
        host=host,
        port=port,
        worker=lambda stop: service.store.work(stop=stop, grace=10),
    )
