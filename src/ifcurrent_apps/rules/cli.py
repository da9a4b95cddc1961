"""The entry point of `ifcurrent-rules`."""

from ifcurrent_apps.site import command


def main() -> None:
    command.launch("rules")
