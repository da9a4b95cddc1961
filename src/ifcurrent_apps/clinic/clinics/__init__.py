"""Clinics: their time zone, opening hours and closures."""
