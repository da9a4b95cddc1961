"""What routes ask for: the service, and a person with at least some role.

A route names the weakest role that can ever succeed. The function behind it has the last word,
since a locked rule asks for more.
"""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel

from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.workspaces.roles import MAINTAINER, MEMBER
from ifcurrent_apps.site import web


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
Member = Annotated[web.Person, web.needs(MEMBER)]
Maintainer = Annotated[web.Person, web.needs(MAINTAINER)]


class Given(BaseModel, extra="forbid"):
    """A JSON body. A misspelt field is refused, or a guard could be dropped unnoticed."""


class Remark(Given):
    note: str = ""
