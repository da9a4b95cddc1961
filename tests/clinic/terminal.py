"""Runs `ifcurrent-clinic` in this process, from its entry point on."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from ifcurrent_apps.clinic.cli import main
from ifcurrent_apps.site.database import make_engine


@dataclass
class Terminal:
    url: str
    folder: Path
    capsys: pytest.CaptureFixture

    def __call__(self, *args):
        """What a command prints. It must succeed."""
        status, out, err = self._run(args)
        assert status == 0, err
        return out

    def refused(self, *args):
        """The one line of a command that must fail."""
        status, out, err = self._run(args)
        assert status != 0
        assert (out, err.count("\n")) == ("", 1), err
        return err

    def init(self):
        self("init", "--timezone", "America/New_York", "--hours", "Mon-Fri 08:00-18:00")
        return self

    def file(self, content, name="file"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / name

    def load(self, kind, content, *options):
        """Import, and return the report."""
        return json.loads(self("import", kind, self.file(content), "--json", *options))

    def rejects(self, kind, content, *options):
        return self.refused("import", kind, self.file(content), *options)

    def export(self, kind="appointments"):
        return json.loads(self("export", kind))

    @contextmanager
    def tx(self):
        engine = make_engine(self.url)
        with engine.begin() as tx:
            yield tx
        engine.dispose()

    def _run(self, args):
        argv = ["ifcurrent-clinic", "--db", self.url, *map(str, args)]
        with patch("sys.argv", argv), pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *self.capsys.readouterr()
