"""What is in force: the tenant's baseline, with a clinic's override on top."""

from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from ifcurrent_apps.clinic.clinics.tables import clinics
from ifcurrent_apps.clinic.policies.rules import Rules, Values
from ifcurrent_apps.clinic.policies.tables import policy_heads

Source = Literal["default", "baseline", "override"]


@dataclass(frozen=True)
class Head:
    """The active policy of a tenant or of a clinic. The defaults say that there never was one."""

    policy_id: int | None = None
    revision: int | None = None
    generation: int = 0  # counts activations, so that going back to the same rules is a change
    rules: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Effective:
    baseline: Head = field(default_factory=Head)
    override: Head = field(default_factory=Head)

    @property
    def rules(self) -> Rules:
        return Rules.of(self.baseline.rules, self.override.rules)

    def source(self, name: str) -> tuple[Source, int | None]:
        """Where a rule's value comes from, and that policy's id."""
        if name in self.override.rules:
            return "override", self.override.policy_id
        if name in self.baseline.rules:
            return "baseline", self.baseline.policy_id
        return "default", None


def effective_policy(tx: Connection, clinic_id: int) -> Effective:
    """It cannot change while `tx` holds the clinic's scope, which every activation takes too."""
    h = policy_heads.c
    tenant_id = select(clinics.c.tenant_id).where(clinics.c.id == clinic_id).scalar_subquery()
    found = _heads(tx, h.tenant_id == tenant_id, h.clinic_id.is_(None) | (h.clinic_id == clinic_id))
    return Effective(found.get(None, Head()), found.get(clinic_id, Head()))


def heads_of(tx: Connection, tenant_id: int) -> dict[int | None, Head]:
    """The head of each of a tenant's clinics, and under None the baseline's."""
    own = tx.scalars(select(clinics.c.id).where(clinics.c.tenant_id == tenant_id)).all()
    return dict.fromkeys([None, *own], Head()) | _heads(tx, policy_heads.c.tenant_id == tenant_id)


def _heads(tx: Connection, *conditions: ColumnElement[bool]) -> dict[int | None, Head]:
    return {
        row.clinic_id: Head(row.policy_id, row.revision, row.generation, row.rules)
        for row in tx.execute(select(policy_heads).where(*conditions))
    }
