import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from ifcurrent_apps.site import accounts, credentials, first_run, sessions, tables, throttle, tokens
from ifcurrent_apps.site.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotSignedIn,
    Refusal,
    Throttled,
)
from tests.site.conftest import PASSWORD, ROLES


def together(count, act):
    """Run `act(n)` in `count` threads that start at once, and tally how they ended."""
    start = threading.Barrier(count)

    def run(n):
        start.wait()
        try:
            act(n)
        except Refusal as refusal:
            return refusal.code
        return "DONE"

    with ThreadPoolExecutor(count) as pool:
        return Counter(pool.map(run, range(count)))


def sign_in(engine, name, password=PASSWORD, address="desk"):
    return sessions.sign_in(engine, name, password, address)[1]


def who(engine, secret):
    with engine.connect() as tx:
        return sessions.identify(tx, secret) or tokens.identify(tx, secret)


def test_the_database_holds_no_secret_that_would_let_its_reader_in(engine, ada):
    session = sign_in(engine, "Ada")
    with pytest.raises(NotSignedIn):
        sign_in(engine, PASSWORD, "typed in the wrong box")
    with engine.begin() as tx:
        _, token = tokens.issue(tx, ada, "script")
        dump = str([tx.execute(table.select()).all() for table in tables.metadata.sorted_tables])
    assert who(engine, session) == who(engine, token) == ada
    assert "$argon2id$" in dump
    assert not [secret for secret in (PASSWORD, session, token) if secret in dump]


def test_a_name_is_one_account_however_it_is_typed(engine, ada):
    with engine.begin() as tx:
        rene = accounts.add_user(tx, ROLES, ada.tenant_id, "René Roy", "staff", password="é" * 10)
        with pytest.raises(Conflict, match="is taken"):
            accounts.add_user(tx, ROLES, ada.tenant_id, "RENÉ ROY", "staff")
    assert who(engine, sign_in(engine, " rene\u0301  roy", "e\u0301" * 10)) == rene


def test_a_bad_name_role_or_password_is_named_and_makes_nobody(engine, ada):
    good = {"name": "Bo", "role": "staff", "password": PASSWORD}
    bad = [("name", " "), ("name", "x" * 101), ("name", "A\u202eda"), ("role", "king")]
    with engine.begin() as tx:
        for field, value in [*bad, ("password", "short"), ("password", "x" * 1025)]:
            with pytest.raises(Invalid) as refusal:
                accounts.add_user(tx, ROLES, ada.tenant_id, **{**good, field: value})
            assert refusal.value.field == field
        assert accounts.people(tx, ada.tenant_id) == [ada]


def test_every_failed_sign_in_looks_alike_and_costs_one_hash(engine, ada, sam, monkeypatch):
    with engine.begin() as tx:
        accounts.change(tx, ROLES, sam.tenant_id, sam.id, active=False)
        accounts.add_user(tx, ROLES, sam.tenant_id, "Robot", "staff")
    hashed, as_bytes, answers = [], credentials._as_bytes, set()
    monkeypatch.setattr(credentials, "_as_bytes", lambda text: hashed.append(1) or as_bytes(text))
    for name, password in [("Ada", "wrong"), ("Nobody", ""), ("Sam", PASSWORD), ("Robot", "")]:
        with pytest.raises(NotSignedIn) as refusal:
            sign_in(engine, name, password)
        answers.add(str(refusal.value))
    assert (len(answers), len(hashed)) == (1, 4)


@pytest.mark.parametrize("name", ["Ada", "Nobody"])
def test_simultaneous_wrong_passwords_get_five_tries_whoever_is_named(engine, ada, name):
    ends = together(12, lambda n: sign_in(engine, name, f"wrong {n}"))
    assert ends == {"NOT_SIGNED_IN": 5, "THROTTLED": 7}


def test_the_wait_holds_for_the_right_password_spares_other_desks_and_ends(
    engine, ada, monkeypatch
):
    together(5, lambda n: sign_in(engine, "Ada", "wrong"))
    assert who(engine, sign_in(engine, "Ada", address="other desk")) == ada
    with pytest.raises(Throttled, match="15 min"):
        sign_in(engine, "ADA")
    monkeypatch.setattr(throttle, "WINDOW", timedelta(0))
    assert who(engine, sign_in(engine, "Ada")) == ada


def test_changing_the_address_or_the_name_does_not_escape_the_limit(engine, monkeypatch):
    monkeypatch.setattr(throttle, "PER_NAME", 3)
    monkeypatch.setattr(throttle, "PER_ADDRESS", 4)
    assert together(6, lambda n: throttle.spend(engine, "Ada", f"desk {n}"))["DONE"] == 3
    assert together(6, lambda n: throttle.spend(engine, f"name {n}", "desk"))["DONE"] == 4


def test_signing_in_often_is_not_guessing(engine, ada):
    assert len({sign_in(engine, "Ada") for _ in range(8)}) == 8


def test_a_session_expires(engine, ada, monkeypatch):
    monkeypatch.setattr(sessions, "LIFETIME", timedelta(0))
    assert who(engine, sign_in(engine, "Ada")) is None


def test_a_new_password_ends_that_users_other_sessions(engine, ada, sam):
    old, colleague = sign_in(engine, "Ada"), sign_in(engine, "Sam")
    with pytest.raises(Invalid, match="not your current"):
        sessions.change_password(engine, ada, "wrong", "eight red plums", "desk")
    assert who(engine, old) == ada
    new = sessions.change_password(engine, ada, PASSWORD, "eight red plums", "desk")
    assert [who(engine, secret) for secret in (old, new, colleague)] == [None, ada, sam]
    with pytest.raises(NotSignedIn):
        sign_in(engine, "Ada")


def test_a_password_reset_while_the_old_one_is_checked_wins(engine, ada, monkeypatch):
    check = credentials.password_matches

    def check_during_a_reset(stored, password):
        with engine.begin() as tx:
            accounts.set_password(tx, ada, "eight red plums")
        return check(stored, password)

    monkeypatch.setattr(credentials, "password_matches", check_during_a_reset)
    with pytest.raises(NotSignedIn):
        sign_in(engine, "Ada")


def test_deactivation_ends_sessions_and_tokens_for_good(engine, sam):
    session = sign_in(engine, "Sam")
    with engine.begin() as tx:
        _, token = tokens.issue(tx, sam, "script")
    for active in (False, True):
        with engine.begin() as tx:
            accounts.change(tx, ROLES, sam.tenant_id, sam.id, active=active)
        assert (who(engine, session), who(engine, token)) == (None, None)
    assert who(engine, sign_in(engine, "Sam")) == sam


def test_a_token_has_its_owners_present_role_until_they_revoke_it(engine, ada, sam):
    with engine.begin() as tx:
        token, secret = tokens.issue(tx, sam, "script")
        accounts.change(tx, ROLES, sam.tenant_id, sam.id, role="guest")
        with pytest.raises(NotFound):
            tokens.revoke(tx, ada, token.id)
        assert tokens.identify(tx, secret).role == "guest"
        tokens.revoke(tx, sam, token.id)
        assert tokens.identify(tx, secret) is None
        assert tokens.issue(tx, sam, "next")[0].id != token.id


def test_of_admins_who_all_step_down_at_once_one_must_stay(engine, ada, zoe):
    with engine.begin() as tx:
        admins = [ada, *(accounts.add_user(tx, ROLES, ada.tenant_id, n, "admin") for n in "BCDEF")]

    def step_down(n):
        how = {"role": "staff"} if n % 2 else {"active": False}
        with engine.begin() as tx:
            accounts.change(tx, ROLES, ada.tenant_id, admins[n].id, **how)

    assert together(6, step_down) == {"DONE": 5, "LAST_ADMIN": 1}


def test_an_admin_cannot_reach_another_tenant_through_a_shared_user(engine, ada, sam, zoe):
    with engine.begin() as tx:
        with pytest.raises(NotFound):
            accounts.reset_password(tx, zoe, sam.id, "eight red plums")
        accounts.admit(tx, ROLES, zoe.tenant_id, "Sam", "guest")
        with pytest.raises(Forbidden):
            accounts.reset_password(tx, zoe, sam.id, "eight red plums")
        accounts.change(tx, ROLES, zoe.tenant_id, sam.id, active=False)
    assert who(engine, sign_in(engine, "Sam")) == sam


def test_simultaneous_first_runs_make_one_admin_and_one_tenant(engine):
    def set_up(n):
        with engine.begin() as tx:
            first_run.complete(tx, f"Admin {n}", PASSWORD, lambda: accounts.add_tenant(tx, "North"))

    assert together(8, set_up) == {"DONE": 1, "ALREADY_SET_UP": 7}
    with engine.connect() as tx:
        for table in (tables.tenants, tables.users):
            assert tx.scalar(sa.select(sa.func.count()).select_from(table)) == 1


def test_the_first_run_adopts_the_tenant_and_user_that_the_command_line_made(engine):
    with engine.begin() as tx:
        local = accounts.add_user(tx, ROLES, accounts.add_tenant(tx, "North"), "ada", "admin")
        assert first_run.complete(tx, "Ada", PASSWORD, pytest.fail) == local
    assert who(engine, sign_in(engine, "Ada")) == local
