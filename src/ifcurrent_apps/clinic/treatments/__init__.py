"""Treatments, the equipment they need, and its downtime."""
