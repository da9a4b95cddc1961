"""Databases, behind the interface in `ifcurrent.guard.backend`."""
