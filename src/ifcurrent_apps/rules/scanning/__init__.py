"""Holding the current rules against a repository, to raise and resolve findings."""
