"""The fixtures and steps that the tests of notices share."""

import pytest

from ifcurrent.testing import drain
from tests.clinic import carriers


@pytest.fixture
def clock():
    with carriers.Clock() as clock:
        yield clock


@pytest.fixture
def receiver():
    with carriers.Receiver() as receiver:
        yield receiver


@pytest.fixture
def smtp():
    with carriers.mail_server() as server:
        yield server


def set_channel(office, channel, url):
    answer = office.admin.put(f"/api/notices/channels/{channel}", json={"url": url})
    assert answer.status_code == 200, answer.text


def add_key(office, key):
    answer = office.admin.post("/api/notices/keys", json={"key": key})
    assert answer.status_code == 201, answer.text
    return answer.json()["id"]


def hook_up(office, receiver):
    key_id = add_key(office, receiver.key)
    set_channel(office, "webhook", receiver.url)
    return key_id


def book(office, clock="10:00", day=0, **fields):
    order = {"provider": "Dr. Lee", "patient": "Ann Ash", "minutes": 30, **fields}
    order["start"] = office.at(clock, day).isoformat()
    answer = office.staff.post("/api/appointments", json=order)
    assert answer.status_code == 201, answer.text
    return answer.json()["id"]


def patch(office, path, **fields):
    headers = {"If-Match": office.staff.get(path).headers["ETag"]}
    answer = office.staff.patch(path, json=fields, headers=headers)
    assert answer.status_code == 200, answer.text


def move(office, number, clock):
    patch(office, f"/api/appointments/{number}", start=office.at(clock).isoformat())


def set_status(office, number, status):
    patch(office, f"/api/appointments/{number}", status=status)


def edit_ann(office, **fields):
    patch(office, f"/api/patients/{office.north.ann}", **fields)


def fates(office, number):
    """What became of an appointment's notices that have come due, oldest first."""
    found = office.staff.get(f"/api/appointments/{number}/notices").json()[::-1]
    return [(it["kind"], it["code"] or it["state"]) for it in found if it["state"] != "scheduled"]


def deliver(office):
    drain(office.store)


def mailbox(office):
    folder = office.service.post.mailbox(office.north.clinic.id)
    return [carriers.parse_mail(path.read_bytes()) for path in sorted(folder.glob("*"))]


def health(office):
    answer = office.admin.get("/console/health")
    return answer.status_code, answer.json()
