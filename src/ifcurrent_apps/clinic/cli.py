"""The entry point of `ifcurrent-clinic`."""

from ifcurrent_apps.site import command


def main() -> None:
    command.launch("clinic")
