"""Patients, who belong to a tenant and may visit any of its clinics."""
