"""From accepted findings to a proposed version."""
