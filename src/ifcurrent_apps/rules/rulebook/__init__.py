"""Rules and their numbered versions."""
