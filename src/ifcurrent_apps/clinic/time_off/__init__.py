"""Absences, closures and downtime as the desk records them, and whom each one hits."""
