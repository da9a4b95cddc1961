"""The shell around the features' pages and API. `ifcurrent_apps.site` describes the frame.

A feature keeps `pages.py` and `api.py`, each with a `router`, and a `templates` folder, and is
listed in `app.py`. Its routes take what they need from `visit.py` and `fields.py`:

    @router.post("/closures")
    def close(request: Request, desk: AtDesk, me: Staff, once: web.Once, ...) -> Response:
        return desk.transact(once.around(lambda tx: ...))

Its templates extend "clinic/base.html", which gives them `desk`, and may use the filters of
`wording.py`, which show instants on the clinic's clock. `link(path, **query)` makes an address.
"""
