"""The entry point of `ifcurrent-rules`, which is installed even when its extra is not."""

import sys


def main() -> None:
    try:
        _run()
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: The rules service needs {error.name}, which is missing. "
            "Install it with: pip install 'ifcurrent[rules]'"
        )


def _run() -> None:
    import ifcurrent
    from ifcurrent_apps.rules.commands import app
    from ifcurrent_apps.site import command

    try:
        command.run(app)
    except (ifcurrent.Busy, ifcurrent.SetupError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(command.EXIT_DATABASE)
