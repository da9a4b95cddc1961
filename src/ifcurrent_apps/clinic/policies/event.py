"""The outbox event of an activation."""

from dataclasses import dataclass
from typing import ClassVar

import ifcurrent
from ifcurrent_apps.clinic.scopes import clinic_scope


@dataclass(frozen=True)
class PolicyActivated(ifcurrent.Message):
    """Enqueued in the activation's own transaction, once for each clinic that it governs."""

    clinic_id: int
    policy_id: int
    revision: int
    generation: int

    safe_to_show: ClassVar[tuple[str, ...]] = ("clinic_id", "policy_id", "revision", "generation")

    def scopes(self) -> list[ifcurrent.ScopeKey]:
        return [clinic_scope(self.clinic_id)]

    def read(self, tx: object) -> None:
        raise ifcurrent.Skip("NO_RECEIVER")
