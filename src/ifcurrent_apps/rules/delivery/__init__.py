"""Between rule files and the rulebook: import and sync."""
