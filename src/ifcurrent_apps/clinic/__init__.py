"""A clinic scheduler that re-plans around a disruption while the desk keeps booking."""
