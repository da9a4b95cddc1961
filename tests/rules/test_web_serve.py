"""The installed `serve`, on a database that the local commands made."""

import re
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.rules.histories import Project
from tests.rules.model_server import PATIENCE
from tests.rules.shop import FILES, RENAMED
from tests.rules.team import PASSWORD
from tests.support.waiting import eventually

PROGRAM = Path(sys.executable).with_name("ifcurrent-rules")


def test_one_process_serves_rescans_and_drafts_and_stops_cleanly(url, tmp_path, monkeypatch):
    monkeypatch.setenv("IFCURRENT_RULES_DB", url)
    monkeypatch.setenv("LOGNAME", "owner")
    project = Project(tmp_path / "shop")
    project.commit(FILES)
    subprocess.run([PROGRAM, "import", project.root], check=True, capture_output=True)
    token = subprocess.check_output([PROGRAM, "user", "token", "owner"], text=True).strip()
    project.move("src/db.py", "src/queries.py")

    with subprocess.Popen(
        [PROGRAM, "serve", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            said = "".join(server.stdout.readline() for _ in range(3))
            assert "knows you as owner" in said
            address, code = re.search(r"(http\S+)/setup\?code=(\S+)", said).groups()
            with httpx2.Client(base_url=address, trust_env=False, timeout=PATIENCE) as client:
                client.headers["Authorization"] = f"Bearer {token}"
                first = {"name": "owner", "password": PASSWORD, "code": code}
                assert client.post("/api/setup", json=first).status_code == 201
                (finding,) = eventually(lambda: client.get("/api/findings").json())
                client.post(f"/api/findings/{finding['id']}/accept")
                draft = client.post(f"/api/findings/{finding['id']}/draft").headers["Location"]
                version_id = eventually(lambda: client.get(draft).json()["version_id"])
                assert client.post(f"/api/versions/{version_id}/approve").json()["text"] == RENAMED
                assert client.get("/console/health").json()["status"] == "UP"
                assert len(client.get("/api/people").json()) == 1
        finally:
            server.terminate()
    assert server.returncode == 0
