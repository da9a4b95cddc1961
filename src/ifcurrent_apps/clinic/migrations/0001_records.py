"""Clinics, providers, treatments, patients, appointments and plans."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "clinics",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("tenant_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("grid_minutes", sa.Integer, nullable=False),
        sa.Column("max_patients", sa.Integer),
        sa.CheckConstraint("grid_minutes > 0", name="grid"),
        sa.CheckConstraint("max_patients > 0", name="max_patients"),
        sa.UniqueConstraint("tenant_id", "name"),
    )
    op.create_table(
        "patients",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("tenant_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("folded_name", sa.Text, nullable=False),
        sa.Column("external_id", sa.Text),
        sa.Column("email", sa.Text),
        sa.Column("phone", sa.Text),
        sa.Column("opted_out", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.UniqueConstraint("tenant_id", "external_id"),
        sa.Index("ix_patients_name", "tenant_id", "folded_name"),
    )
    op.create_table(
        "closures",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text, nullable=False, server_default=""),
        sa.Column("series", sa.Text),
        sa.CheckConstraint("starts_at < ends_at", name="period"),
        sa.Index("ix_closures_range", "clinic_id", "ends_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "equipment",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("quantity", sa.Integer, nullable=False, server_default="1"),
        sa.CheckConstraint("quantity >= 0", name="quantity"),
        sa.UniqueConstraint("clinic_id", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "opening_hours",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("weekday", sa.Integer, nullable=False),
        sa.Column("opens", sa.Integer, nullable=False),
        sa.Column("closes", sa.Integer, nullable=False),
        sa.CheckConstraint("0 <= opens AND opens < closes AND closes <= 1440", name="period"),
        sa.CheckConstraint("weekday BETWEEN 0 AND 6", name="weekday"),
        sa.Index("ix_opening_hours_clinic", "clinic_id"),
    )
    op.create_table(
        "plans",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("job_id", sa.BigInteger),
        sa.Column("first_day", sa.Date, nullable=False),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("review", sa.Boolean, nullable=False),
        sa.Column("requested_by", sa.Text, nullable=False),
        sa.Column("requested_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("applied", sa.Text),
        sa.Index("ix_plans_clinic", "clinic_id", "id"),
    )
    op.create_table(
        "providers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("external_id", sa.Text),
        sa.Column("capacity", sa.Integer, nullable=False, server_default="1"),
        sa.CheckConstraint("capacity > 0", name="capacity"),
        sa.UniqueConstraint("clinic_id", "external_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "treatments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("minutes", sa.Integer, nullable=False),
        sa.Column("specialty", sa.Text),
        sa.CheckConstraint("minutes > 0", name="minutes"),
        sa.UniqueConstraint("clinic_id", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("uploaded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "absences",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("provider_id", sa.Integer, sa.ForeignKey("providers.id"), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text, nullable=False, server_default=""),
        sa.Column("series", sa.Text),
        sa.CheckConstraint("starts_at < ends_at", name="period"),
        sa.Index("ix_absences_range", "clinic_id", "ends_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "appointments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("provider_id", sa.Integer, sa.ForeignKey("providers.id"), nullable=False),
        sa.Column("patient_id", sa.Integer, sa.ForeignKey("patients.id")),
        sa.Column("treatment_id", sa.Integer, sa.ForeignKey("treatments.id")),
        sa.Column("specialty", sa.Text),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("version", sa.Integer, nullable=False, server_default="1"),
        sa.Column("flag", sa.Text),
        sa.Column("overbooked", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("external_id", sa.Text, nullable=False),
        sa.Column("import_digest", sa.Text),
        sa.Column("import_version", sa.Integer),
        sa.CheckConstraint("starts_at < ends_at", name="period"),
        sa.UniqueConstraint("clinic_id", "external_id"),
        sa.Index("ix_appointments_patient", "patient_id", "starts_at"),
        sa.Index("ix_appointments_range", "clinic_id", "starts_at"),
        sa.Index(
            "ix_appointments_unplaced",
            "clinic_id",
            "status",
            "starts_at",
            sqlite_where=sa.text("status = 'needs_rescheduling'"),
            postgresql_where=sa.text("status = 'needs_rescheduling'"),
        ),
    )
    op.create_table(
        "downtime",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("equipment_id", sa.Integer, sa.ForeignKey("equipment.id"), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("units", sa.Integer, nullable=False, server_default="1"),
        sa.Column("reason", sa.Text, nullable=False, server_default=""),
        sa.CheckConstraint("starts_at < ends_at", name="period"),
        sa.CheckConstraint("units > 0", name="units"),
        sa.Index("ix_downtime_range", "clinic_id", "ends_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "provider_specialties",
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("provider_id", sa.Integer, sa.ForeignKey("providers.id"), primary_key=True),
        sa.Column("specialty", sa.Text, primary_key=True),
        sa.Index("ix_provider_specialties_clinic", "clinic_id"),
    )
    op.create_table(
        "shifts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("provider_id", sa.Integer, sa.ForeignKey("providers.id"), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("starts_at < ends_at", name="period"),
        sa.Index("ix_shifts_provider", "provider_id", "starts_at"),
        sa.Index("ix_shifts_range", "clinic_id", "starts_at"),
    )
    op.create_table(
        "treatment_equipment",
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("treatment_id", sa.Integer, sa.ForeignKey("treatments.id"), primary_key=True),
        sa.Column("equipment_id", sa.Integer, sa.ForeignKey("equipment.id"), primary_key=True),
        sa.Index("ix_treatment_equipment_clinic", "clinic_id"),
    )
    op.create_table(
        "weekly_shifts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("clinic_id", sa.Integer, sa.ForeignKey("clinics.id"), nullable=False),
        sa.Column("provider_id", sa.Integer, sa.ForeignKey("providers.id"), nullable=False),
        sa.Column("weekday", sa.Integer, nullable=False),
        sa.Column("opens", sa.Integer, nullable=False),
        sa.Column("closes", sa.Integer, nullable=False),
        sa.CheckConstraint("0 <= opens AND opens < closes AND closes <= 1440", name="period"),
        sa.CheckConstraint("weekday BETWEEN 0 AND 6", name="weekday"),
        sa.Index("ix_weekly_shifts_clinic", "clinic_id"),
    )
    op.create_table(
        "appointment_events",
        sa.Column("appointment_id", sa.Integer, sa.ForeignKey("appointments.id"), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.Column("reason", sa.Text, nullable=False, server_default=""),
    )
