"""Fingerprinting rows, against json.dumps with sorted keys and SHA-256 over the same values."""

import dataclasses
import hashlib
import json
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa
from sqlalchemy import orm
from timing import compare, timed

import ifcurrent
from ifcurrent.guard.premises import fingerprint


class Base(orm.DeclarativeBase):
    pass


class Visit(Base):
    __tablename__ = "visits"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    provider_id: orm.Mapped[int]
    patient: orm.Mapped[str]
    starts_at: orm.Mapped[datetime]
    fee: orm.Mapped[float]
    urgent: orm.Mapped[bool]
    note: orm.Mapped[str | None]


Plain = dataclasses.make_dataclass("Plain", Visit.__table__.c.keys(), frozen=True)


def visit(number):
    return {
        "id": number,
        "provider_id": number % 40,
        "patient": f"Patient {number}",
        "starts_at": datetime.fromisoformat("2030-01-01") + timedelta(minutes=15 * number),
        "fee": number % 500 / 4,
        "urgent": number % 7 == 0,
        "note": "Bring the referral" if number % 3 else None,
    }


def by_json(dicts):
    return hashlib.sha256(json.dumps(dicts, sort_keys=True, default=str).encode()).digest()


def main():
    print("| Premise | Rows | ifcurrent, ms | JSON, ms | Ratio | µs a row |\n" + "|---" * 6 + "|")
    for count, rounds in [(10_000, 15), (100_000, 3)]:
        engine = sa.create_engine("sqlite://")
        Base.metadata.create_all(engine)
        dicts = {number: visit(number) for number in range(count)}
        with orm.Session(engine) as session:
            session.execute(Visit.__table__.insert(), list(dicts.values()))
            premises = {
                "Core rows": lambda: ifcurrent.rows(session.execute(sa.select(Visit.__table__))),
                "dicts": dicts.copy,
                "dataclasses": lambda d=dicts: {key: Plain(**row) for key, row in d.items()},
                "ORM instances": lambda: ifcurrent.rows(session.execute(sa.select(Visit))),
            }
            for name, load in premises.items():
                ours, theirs, ratio = compare(
                    timed(partial(fingerprint, {"visits": load()}, "Benchmark")),
                    timed(partial(by_json, dicts)),
                    rounds,
                )
                print(
                    f"| {name} | {count:,} | {ours * 1e3:.0f} | {theirs * 1e3:.0f} "
                    f"| {ratio:.2f} | {ours / count * 1e6:.1f} |"
                )


if __name__ == "__main__":
    main()
