"""The search for a cheap plan. It knows integers only: no database, no dates."""
