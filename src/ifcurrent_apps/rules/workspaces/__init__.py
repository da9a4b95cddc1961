"""Workspaces, their projects and repositories, and what each role may do."""
