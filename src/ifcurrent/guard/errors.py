"""What the library raises. Stale is never among these: it is an outcome."""


class Error(Exception):
    """The base of every error that ifcurrent raises."""

    code = "ERROR"


class Busy(Error):
    """The database stayed locked or contended for longer than the store's `patience`."""

    code = "BUSY"


class SetupError(Error):
    """The store cannot work as it is set up: not migrated, a missing driver, missing triggers."""

    code = "SETUP"


class TaskError(Error, TypeError):
    """A task breaks a rule of the protocol, so its code has to change."""

    code = "INVALID_TASK"


class TicketError(Error, ValueError):
    """A ticket is damaged, comes from a newer release, or belongs to another task."""

    code = "INVALID_TICKET"
