"""Products built on the public API of ifcurrent.

Their own interfaces are their commands and routes. The Python modules here are internal.
"""
