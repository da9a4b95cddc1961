"""The operator console, as an ASGI app. It needs the extra `ifcurrent[console]`.

def identify(request):
    user = signed_in_user(request)
    return Operator(user.name, scopes=[clinic(user.clinic_id)]) if user.is_admin else None

app.mount("/console", create_console(store, identify))
"""

from ifcurrent.console.access import Operator
from ifcurrent.console.app import create_console
from ifcurrent.console.health import Check

__all__ = ["Check", "Operator", "create_console"]
