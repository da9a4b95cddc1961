"""Products built on the public API of ifcurrent."""
