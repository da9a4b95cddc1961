"""Taking a policy through its steps, over the API. Sam drafts; Ada and Eve approve."""

from datetime import UTC, datetime, timedelta

from ifcurrent import testing

HOUR = timedelta(hours=1)


def draft(office, clinic=None, **rules):
    """Returns the policy's path."""
    params = {"clinic": clinic} if clinic else {}
    answer = office.staff.post("/api/policies", json={"rules": rules}, params=params)
    assert answer.status_code == 201, answer.text
    return answer.headers["Location"]


def revise(office, path, client=None, **rules):
    headers = {"If-Match": office.admin.get(path).headers["ETag"]}
    return (client or office.admin).patch(path, json={"rules": rules}, headers=headers)


def preview(office, path):
    assert office.staff.post(f"{path}/preview").status_code == 202
    testing.drain(office.store)
    return office.staff.get(path).json()["preview"]


def second_admin(office):
    if "Eve" not in office.people:
        office.hire("Eve", "admin")
    return office.client("Eve")


def ready(office, clinic=None, **rules):
    path = draft(office, clinic, **rules)
    preview(office, path)
    if office.admin.post(f"{path}/approve").json()["approvals_missing"]:
        second_admin(office).post(f"{path}/approve")
    return path


def scheduled(office, clinic=None, *, after=HOUR, **rules):
    path = ready(office, clinic, **rules)
    at = (datetime.now(UTC) + after).isoformat()
    answer = office.admin.post(f"{path}/activate", json={"at": at})
    assert answer.json()["state"] == "SCHEDULED", answer.text
    return path


def enact(office, clinic=None, **rules):
    """Put a baseline, or a clinic's override, in force."""
    path = ready(office, clinic, **rules)
    answer = office.admin.post(f"{path}/activate")
    assert answer.json()["state"] == "ACTIVE", answer.text
    return path
