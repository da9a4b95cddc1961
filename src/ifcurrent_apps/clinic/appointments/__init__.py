"""Appointments: their states, versions and audit trail."""
