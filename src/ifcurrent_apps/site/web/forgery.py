"""Defences against other sites using a signed-in browser."""

import hmac
import re

from fastapi import Request
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from ifcurrent_apps.site.credentials import digest
from ifcurrent_apps.site.errors import Forbidden
from ifcurrent_apps.site.web.visit import bearer_token, cookie_secret, is_api, person_of, site_of

SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}
_LOOPBACK = re.compile(r"localhost|::1|(::ffff:)?127(\.\d+){3}")


def is_loopback(host: str) -> bool:
    return bool(_LOOPBACK.fullmatch(host))


def host_of(request: Request) -> str:
    return re.sub(r":\d*$", "", request.headers.get("host", "")).strip("[]").lower()


def check_host(request: Request) -> None:
    """Any site can point its own name at 127.0.0.1, and so become "same origin" with us."""
    listening_on, _ = request.scope.get("server") or ("", None)
    host = host_of(request)
    if is_loopback(listening_on) and not (is_loopback(host) or host in site_of(request).hosts):
        raise HTTPException(
            400, "This server does not answer to that host name. Use localhost, or allow the name."
        )


def check_origin(request: Request) -> None:
    """Believe a browser that says another site sent it. This covers mounted apps as well."""
    if request.method in SAFE_METHODS or bearer_token(request) is not None:
        return
    if relation := request.headers.get("sec-fetch-site"):
        foreign = relation not in ("same-origin", "none")
    else:
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if foreign:
        raise Forbidden("That request came from another site, so nothing was done.")


def csrf_token(secret: str) -> str:
    return digest(f"csrf {secret}")


def check_token(request: Request, form: FormData) -> None:
    """A write that rests on the cookie must show that its sender could read our page."""
    if request.method in SAFE_METHODS or bearer_token(request) is not None:
        return
    if is_api(request) and person_of(request) is None:
        return  # there is no session to abuse
    secret = cookie_secret(request)
    shown = request.headers.get("x-csrf-token") or str(form.get("_csrf", ""))
    if not (secret and shown.isascii() and hmac.compare_digest(shown, csrf_token(secret))):
        raise Forbidden(
            "Send the session's token in the X-CSRF-Token header."
            if is_api(request)
            else "That page was out of date, so nothing was changed. Go back and reload it."
        )
