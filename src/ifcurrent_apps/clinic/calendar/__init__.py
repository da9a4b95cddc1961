"""The day and the week, drawn by provider."""
