"""Re-planning: who moves where after an absence, a closure or a breakdown."""
