"""What the ledger raises."""

from ifcurrent.guard.errors import Error


class JobError(Error, LookupError):
    """There is no such entry, or it is in no state for what was asked."""

    code = "INVALID_JOB"


class PayloadError(Error, ValueError):
    """Arguments or a result cannot be stored, or what was stored can no longer be loaded."""

    code = "INVALID_PAYLOAD"
