"""Names, passwords and random secrets: what is accepted, and what is stored in their place."""

import hashlib
import secrets
import threading
import unicodedata

import argon2

from ifcurrent_apps.site.errors import Invalid

NAME_LENGTH = 100
PASSWORD_LENGTHS = range(10, 1025)

hasher = argon2.PasswordHasher()
_hashing = threading.BoundedSemaphore(4)  # each hash takes 64 MiB


def tidy_name(typed: str, field: str = "name") -> str:
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if not 0 < len(name) <= NAME_LENGTH:
        raise Invalid(f"Use 1 to {NAME_LENGTH} characters.", field=field)
    # Persian and Indic names are spelt with the zero-width joiners.
    if not name.strip("\u200c\u200d") or not all(
        c.isprintable() or c in "\u200c\u200d" for c in name
    ):
        raise Invalid("Leave out invisible and control characters.", field=field)
    return name


def fold(name: str) -> str:
    """The form in which names are compared: "Kim  Lee" and "kim lee" are one person."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_password(password: str) -> None:
    if len(password) not in PASSWORD_LENGTHS:
        shortest, longest = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise Invalid(f"A password needs {shortest} to {longest:,} characters.", field="password")


def hash_password(password: str) -> str:
    check_password(password)
    with _hashing:
        return hasher.hash(_as_bytes(password))


def password_matches(stored: str | None, password: str) -> bool:
    with _hashing:
        if stored is None:
            hasher.hash(_as_bytes(password))  # as slow as a check, so time betrays no unknown name
            return False
        try:
            return hasher.verify(stored, _as_bytes(password))
        except argon2.exceptions.VerifyMismatchError:
            return False


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(text: str) -> str:
    """Enough for a secret of ours: 256 random bits need no salt and no slow hash."""
    return hashlib.sha256(text.encode()).hexdigest()


def _as_bytes(password: str) -> bytes:
    # Keyboards differ in whether "é" is one code point or two.
    return unicodedata.normalize("NFKC", password).encode()
