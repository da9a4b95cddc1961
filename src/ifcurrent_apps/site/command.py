"""The edge of a command line: what a person can put right is one line, not a traceback."""

import sys
from typing import NoReturn

import typer

import ifcurrent
from ifcurrent_apps.site.database import trouble
from ifcurrent_apps.site.errors import Conflict, Invalid, Refusal, StaleVersion

EXIT_CONFLICT = 1
EXIT_BAD_INPUT = 2  # as for a wrong option
EXIT_DATABASE = 3


def run(app: typer.Typer) -> None:
    """Run a Typer app: the whole of a product's `main`."""
    app.pretty_exceptions_show_locals = False  # they would hold personal data
    try:
        app()
    except (Conflict, StaleVersion) as error:
        _fail(f"{error} ({error.code})", EXIT_CONFLICT)
    except Invalid as error:
        _fail(f"{error.field}: {error}" if error.field else str(error), EXIT_BAD_INPUT)
    except (Refusal, ifcurrent.TicketError) as error:
        _fail(str(error), EXIT_BAD_INPUT)
    except ifcurrent.SetupError as error:
        _fail(str(error), EXIT_DATABASE)
    except Exception as error:
        if (cause := trouble(error)) is None:
            raise
        _fail(f"The database cannot be used: {cause}. Check --db, or try again.", EXIT_DATABASE)


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(status)
