import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ifcurrent_apps.site import tokens

ZONE = ["--timezone", "Europe/Paris"]


def test_a_command_before_init_says_so_and_leaves_no_file(terminal, tmp_path):
    assert "init --timezone" in terminal.refused("export", "appointments")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--timezone", "paris"], "Did you mean Europe/Paris?"),
        (["--timezone", "../../etc/passwd"], "not a known time zone"),
        ([*ZONE, "--hours", "Mon-Fri 9-5"], "'9-5' is neither days nor a range of times"),
        ([*ZONE, "--grid", "0"], "1 to 240"),
    ],
)
def test_a_bad_init_makes_no_clinic(terminal, options, message):
    assert message in terminal.refused("init", *options)
    assert "no clinic" in terminal.refused("export", "closures")


def test_a_second_clinic_must_be_named_and_then_chosen(any_cli):
    assert "--clinic NAME" in any_cli.refused("init", *ZONE)
    any_cli("--clinic", "North", "init", *ZONE)
    assert "exists already" in any_cli.refused("--clinic", "NORTH", "init", *ZONE)
    assert "'Clinic', 'North'" in any_cli.refused("export", "closures")

    any_cli("--clinic", "north", "import", "closures", any_cli.file("2026-07-14"))
    assert "2026-07-14T00:00:00+02:00" in any_cli("--clinic", "North", "export", "closures")
    assert any_cli("--clinic", "Clinic", "export", "closures") == "[]\n"


def test_an_absence_covers_both_days_and_is_recorded_once(any_cli):
    any_cli.load("appointments", "provider,start,minutes\nDr. Lee,2026-03-09 17:00,30")
    for who in ("dr lee", "1"):
        said = any_cli("--now", "2026-03-01", "absence", who, "2026-03-07", "2026-03-09")
        assert "Upcoming appointments affected: 1." in said
    assert [(each["start"], each["end"]) for each in any_cli.export("absences")] == [
        ("2026-03-07T00:00:00-05:00", "2026-03-10T00:00:00-04:00")
    ]
    any_cli("absence", "1", "2026-03-07", "2026-03-09", "--remove")
    assert any_cli.export("absences") == []


def test_mistakes_get_one_line_that_says_what_to_do(cli):
    cli.load("providers", "id,name\nD1,Dr. Lee\nD2,Dr. Roy\nD3,Dr. Roy")
    file, days = cli.file("2026-01-01"), ["2026-03-02", "2026-03-03"]
    for args, message in [
        (["absence", "Lee", *days], "Did you mean 'Dr. Lee'?"),
        (["absence", "Dr. Roy", *days], "Give one of the ids 2, 3."),
        (["absence", "9" * 30, *days], "There is no provider"),
        (["absence", "D1", *days[::-1]], "before the first"),
        (["absence", "D1", "monday", "friday"], "'monday' is not a date"),
        (["absence", "D1", days[0], "9999-12-31"], "outside 1900 to 2199"),
        (["absence", "D1", *days, "--remove"], "has no absence"),
        (["--now", "2026-03-08T02:30", "export", "closures"], "--now: 2026-03-08 02:30 does not"),
        (["--now", "soon", "export", "closures"], "--now: 'soon' is not a date and time"),
        (["--clinic", "South", "export", "closures"], "There is no clinic 'South'"),
        (["--db", "nonsense", "export", "closures"], "not a database URL"),
        (["--db", f"sqlite:///{file}", "export", "closures"], "not a database"),
        (["import", "closures", "missing.csv"], "Cannot read missing.csv"),
        (["import", "closures", file, "--map", "date"], "FIELD=COLUMN"),
        (["import", "closures", file, "--map", "colour=Red"], "'colour' is not a field"),
        (["import", "closures", file, "--map", "date=Tag"], "No column is headed 'Tag'"),
        (["import", "closures", file, "--provider", "Lee"], "does not apply to closures"),
        (["import", "closures", file, "--day-first", "--month-first"], "not both"),
        (["import", "closures", file, "--encoding", "runes"], "not a known encoding"),
    ]:
        assert message in cli.refused(*args)
    assert cli.export("absences") == cli.export("closures") == []


def test_a_new_users_token_is_printed_alone(cli, monkeypatch):
    [secret] = cli("user", "add", "kim", "--role", "staff", "--token").splitlines()
    with cli.tx() as tx:
        assert tokens.identify(tx, secret).role == "staff"
    monkeypatch.setattr("sys.stdin", io.StringIO("a long and unusual phrase\n"))
    assert cli("user", "password", "kim") == "Set the password of kim.\n"


def python(code, *args):
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True)


def test_a_missing_extra_is_named(cli):
    code = "import sys; sys.modules['icalendar'] = None; import ifcurrent_apps.clinic.cli as c"
    done = python(f"{code}; c.main()", "--db", cli.url, "import", "closures", "file")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "pip install 'ifcurrent[clinic]'" in line


def test_starting_up_loads_no_heavy_library():
    done = python("import sys, ifcurrent_apps.clinic.commands; print(*sys.modules)")
    loaded = set(done.stdout.split())
    assert "typer" in loaded
    assert not loaded & {"ortools", "icalendar", "python_calamine", "fastapi"}


def test_the_manuals_example_moves_the_one_visit_that_was_hit(terminal, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/clinic/commands.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    terminal.file(blocks["csv"], "visits.csv")
    monkeypatch.chdir(tmp_path)
    for line in blocks["sh"].splitlines():
        terminal(*shlex.split(line)[1:])
    starts = {each["patient"]: each["start"] for each in terminal.export()}
    assert starts["Ann Ames"].startswith("2030-03-05")
    assert starts["Bo Berg"] == "2030-03-05T09:00:00+01:00"
