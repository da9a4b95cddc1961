"""The commands of `ifcurrent-rules`. Each feature has its own `commands.py`."""

from typing import Annotated

import typer

from ifcurrent_apps.rules.approval.commands import approve, mode, reject, rollback, withdraw
from ifcurrent_apps.rules.audit.commands import audit
from ifcurrent_apps.rules.delivery.commands import import_, sync
from ifcurrent_apps.rules.demo import demo
from ifcurrent_apps.rules.drafting.commands import draft, propose
from ifcurrent_apps.rules.findings.commands import accept, dismiss, report
from ifcurrent_apps.rules.rulebook.commands import proposals, rule, show
from ifcurrent_apps.rules.scanning.commands import scan, work
from ifcurrent_apps.rules.terminal import Settings
from ifcurrent_apps.rules.web.commands import serve
from ifcurrent_apps.rules.workspaces.commands import repository, user, workspace

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


@app.callback()
def settings(
    ctx: typer.Context,
    db: Annotated[
        str, typer.Option(metavar="URL", envvar="IFCURRENT_RULES_DB", help="SQLite or PostgreSQL.")
    ] = "sqlite:///rules.db",
    workspace: Annotated[
        str | None, typer.Option(metavar="NAME", help="If not the first one.")
    ] = None,
    user: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Act as this person.")
    ] = None,
) -> None:
    """Keep AGENTS.md, CLAUDE.md, Cursor and Copilot rules in step with the code."""
    ctx.obj = Settings(db, workspace, user)


app.command("import")(import_)
for command in (
    *(scan, accept, dismiss, draft, show, approve, reject, rollback, sync, serve, demo),
    *(report, propose, proposals, withdraw, mode, work, audit),
):
    app.command()(command)
app.add_typer(repository, name="repository")
app.add_typer(rule, name="rule")
app.add_typer(user, name="user")
app.add_typer(workspace, name="workspace")
