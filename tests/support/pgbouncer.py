"""PgBouncer in transaction mode, on loopback, in front of the tests' own PostgreSQL."""

import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tests.support.postgres import SERVER_USER, free_port
from tests.support.programs import require

# Round robin sends a client's next transaction to another server connection whenever it can.
SETTINGS = """
[databases]
* = host=127.0.0.1 port={upstream} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""


@contextmanager
def pooled(url):
    """Yield the URL by which the same database is reached through a pooler."""
    url, port, program = sa.make_url(url), free_port(), require("pgbouncer")
    with tempfile.TemporaryDirectory(prefix="ifcurrent-pooler-") as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(SETTINGS.format(upstream=url.port, port=port))
        settings.chmod(0o644)
        Path(folder).chmod(0o755)
        with subprocess.Popen([program, settings], user=SERVER_USER, stderr=subprocess.PIPE) as it:
            try:
                said = []
                while b"process up" not in b"".join(said[-1:]):
                    said.append(it.stderr.readline())
                    assert said[-1], b"".join(said).decode()
                # A pipe that nobody reads would fill up, and stop the pooler.
                threading.Thread(target=it.stderr.read, daemon=True).start()
                yield url.set(port=port).render_as_string()
            finally:
                it.kill()
