"""Providers: what they practise, when they work and when they are away."""
