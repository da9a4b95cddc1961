"""What `serve` shows a team.

Each feature has an `api.py`, which turns JSON into calls of its functions, and a `pages.py`, which
calls the API's. So a page can do nothing that the API cannot. `app` lists them all.
"""
