"""The fields that the forms and the API of several features share."""

from datetime import date
from typing import Annotated

from fastapi import Query
from pydantic import BeforeValidator, Field, StrictInt

from ifcurrent_apps.clinic.names import LONGEST_TEXT


def _no_boolean(typed: object) -> object:
    if isinstance(typed, bool):
        raise ValueError("Give a number, not true or false")
    return typed


NoBoolean = BeforeValidator(_no_boolean)  # not StrictInt, because a form sends its numbers as text
MayBeBlank = BeforeValidator(lambda typed: typed or None)  # as a form sends an empty field

Whole = Annotated[int, NoBoolean]
Text = Annotated[str, Field(max_length=LONGEST_TEXT)]
Reference = Annotated[StrictInt | Text, Field(description="An id, or an unambiguous name.")]
Day = Annotated[date | None, MayBeBlank]
First = Annotated[date | None, Query(alias="from", description="By default, today.")]
Last = Annotated[date | None, Query(alias="to", description="Included.")]
