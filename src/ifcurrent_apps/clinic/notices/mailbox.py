"""The carrier of a clinic without channels: a folder of files that any mail program opens."""

import re
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path

import ifcurrent
from ifcurrent_apps.clinic.notices import invitation, model
from ifcurrent_apps.clinic.notices.keys import write_privately
from ifcurrent_apps.clinic.notices.model import Address, Letter

_PLAIN_ADDRESS = re.compile(r"[\w%'+-]+(\.[\w%'+-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)


def drop(folder: Path, letter: Letter, address: Address) -> None:
    """The file is named after the notice, so a second attempt leaves no second copy."""
    mail = EmailMessage()
    mail["Date"] = format_datetime(model.now().astimezone(letter.clinic.zone))
    if address.email and _PLAIN_ADDRESS.fullmatch(address.email):
        mail["To"] = address.email
    mail["Subject"] = letter.subject
    mail.set_content(letter.body)
    mail.add_attachment(
        invitation.invitation(letter).decode(), "calendar", filename=invitation.NAME
    )
    try:
        write_privately(folder / f"{letter.id:08}-{letter.kind}.eml", bytes(mail))
    except OSError as error:
        raise ifcurrent.Retry("MAILBOX_UNWRITABLE") from error
