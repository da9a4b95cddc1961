"""The commands of `ifcurrent-clinic`.

Each feature has its own `commands.py`. To keep start-up quick, those import heavy libraries inside
the command that needs them.
"""

from typing import Annotated

import typer

from ifcurrent_apps.clinic.clinics.commands import init
from ifcurrent_apps.clinic.desk import Settings
from ifcurrent_apps.clinic.exporting.commands import export
from ifcurrent_apps.clinic.importing.commands import import_
from ifcurrent_apps.clinic.notices.commands import notices
from ifcurrent_apps.clinic.planning.commands import replan
from ifcurrent_apps.clinic.policies.commands import policy
from ifcurrent_apps.clinic.time_off.commands import absence
from ifcurrent_apps.clinic.users.commands import user
from ifcurrent_apps.clinic.web.commands import demo, serve

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


@app.callback()
def settings(
    ctx: typer.Context,
    db: Annotated[
        str, typer.Option(metavar="URL", envvar="IFCURRENT_CLINIC_DB", help="SQLite or PostgreSQL.")
    ] = "sqlite:///clinic.db",
    clinic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if there are several.")
    ] = None,
    now: Annotated[
        str | None, typer.Option(metavar="ISO", help="Act as if it were this time.")
    ] = None,
) -> None:
    """Keep a clinic's schedule, and re-plan it when a doctor or a machine drops out."""
    ctx.obj = Settings(db, clinic, now)


app.command()(init)
app.command("import")(import_)
app.command()(absence)
app.command()(replan)
app.command()(export)
app.command()(serve)
app.command()(demo)
app.add_typer(notices, name="notices")
app.add_typer(policy, name="policy")
app.add_typer(user, name="user")
