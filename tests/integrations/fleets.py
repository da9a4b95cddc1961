"""Worker processes on one queue, and a client, with the same methods for both engines."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from temporalio.client import Client, WorkflowFailureError

from ifcurrent.integrations import Failed, Verdict, celery, temporal
from tests.integrations.worker import celery_app
from tests.support.waiting import eventually


class Fleet:
    def __init__(self, server, folder, url, product="cells", size=2):
        self.server, self.folder, self.queue = server, folder, uuid.uuid4().hex
        self.settings = {"engine": self.engine, "address": server.address, "queue": self.queue}
        self.settings |= {"folder": str(folder), "url": url, "product": product}
        self.workers, self._size, self._stack = [], size, ExitStack()

    def __enter__(self):
        self.connect()
        for _ in range(self._size):
            self.hire()
        return self

    def __exit__(self, *_):
        for worker in self.workers.copy():
            self.kill(worker)
        self._stack.close()

    def hire(self, **settings):
        module, settings = "tests.integrations.worker", json.dumps(self.settings | settings)
        with (self.folder / "workers.log").open("a") as log:
            worker = subprocess.Popen(
                [sys.executable, "-m", module, settings],
                cwd=Path(__file__).parents[2],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.workers.append(worker)
        return worker

    def kill(self, worker):
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
        self.workers.remove(worker)

    def kill_worker_of(self, pid):
        [worker] = [each for each in self.workers if each.pid == os.getpgid(pid)]
        self.kill(worker)

    def log(self):
        return (self.folder / "workers.log").read_text()


class TemporalFleet(Fleet):
    engine = "temporal"

    def connect(self):
        self._portal = self._stack.enter_context(start_blocking_portal())
        self.client = self.call(Client.connect, self.server.address)

    def call(self, function, *arguments, **options):
        return self._portal.call(partial(function, *arguments, **options))

    def send(self, task, id=None, queue=None, lease=30, **options):
        order = temporal.order(task, lease=lease, **options)
        start = partial(self.client.start_workflow, temporal.Guarded.run, order)
        return self.call(start, id=id or uuid.uuid4().hex, task_queue=queue or self.queue)

    def send_again(self, task, handle):
        return self.send(task, handle.id)

    def verdict(self, handle):
        return self.call(handle.result)

    def failure(self, handle):
        with pytest.raises(WorkflowFailureError) as raised:
            self.verdict(handle)
        cause = raised.value.cause.cause
        return cause.type, cause.message

    def cancel(self, handle):
        self.call(handle.cancel)

    def was_cancelled(self, handle):
        with suppress(WorkflowFailureError):
            self.verdict(handle)
        return self.call(handle.describe).status.name == "CANCELED"

    def records(self, handle):
        return "".join(map(str, self.call(handle.fetch_history).events))


class CeleryFleet(Fleet):
    engine = "celery"

    def connect(self):
        self.app = self._stack.enter_context(celery_app(self.server.address))
        # Results are polled, since a subscription would not outlive the broker's restart.
        self.app.backend.on_task_call = lambda *_: None

    def send(self, task, id=None, queue=None, lease=None, **options):
        signature = celery.signature(self.app, task, **options)
        return signature.apply_async(task_id=id, queue=queue or self.queue)

    def send_again(self, task, handle):
        handle.forget()
        return self.send(task, handle.id)

    def verdict(self, handle):
        eventually(handle.ready)
        assert handle.successful(), handle.traceback
        return Verdict(**handle.result)

    def failure(self, handle):
        eventually(handle.ready)
        assert isinstance(handle.result, Failed), handle.result
        return handle.result.code, handle.result.message

    def cancel(self, handle):
        celery.cancel(handle)

    def was_cancelled(self, handle):
        eventually(lambda: f"[{handle.id}] ignored" in self.log())
        return handle.state == "REVOKED"

    def records(self, handle):
        return str(self.app.backend.get(self.app.backend.get_key_for_task(handle.id)))
