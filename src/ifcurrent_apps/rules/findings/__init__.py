"""Places where a rule no longer matches the code, and their triage."""
