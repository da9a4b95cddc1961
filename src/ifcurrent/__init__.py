"""Apply a slow result only if everything it was computed from is still current."""
