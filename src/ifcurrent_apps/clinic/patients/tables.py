from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from ifcurrent_apps.clinic.columns import metadata
from ifcurrent_apps.site.tables import tenants

patients = Table(
    "patients",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("tenant_id", ForeignKey(tenants.c.id), nullable=False),
    Column("name", Text, nullable=False),
    Column("external_id", Text),  # what an imported file calls them
    Column("email", Text),
    Column("phone", Text),
    Column("opted_out", Boolean, nullable=False, server_default=false()),  # of all notices
    UniqueConstraint("tenant_id", "external_id"),
    Index("ix_patients_name", "tenant_id", "name"),
)
