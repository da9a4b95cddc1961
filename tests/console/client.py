"""The console as a script sees it."""

import html
import re

from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from ifcurrent.console import Operator, create_console


class Client(TestClient):
    @classmethod
    def of(cls, store, operator=None, **options):
        return cls(create_console(store, lambda _: operator or Operator("ola"), **options))

    def ok(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, response.text
        return response

    def items(self, **query):
        return self.ok("/api/actions", **query).json()["items"]

    def ids(self, **query):
        return [item["id"] for item in self.items(**query) if item["kind"] != "health"]

    def item(self, item_id):
        return self.ok(f"/api/actions/{item_id}").json()

    def act(self, item_id, action, **options):
        return self.post(f"/api/actions/{item_id}/{action}", **options)

    def words(self, path, **query):
        text = html.unescape(re.sub(r"<[^>]+>", " ", self.ok(path, **query).text))
        return " ".join(text.split())

    def degraded(self):
        return [reason.partition(":")[0] for reason in self.ok("/health").json()["degraded"]]

    def samples(self):
        families = text_string_to_metric_families(self.ok("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        named = [sample for sample in self.samples() if sample.name == f"ifcurrent_{name}"]
        assert named, f"There is no metric ifcurrent_{name}"
        return sum(s.value for s in named if labels.items() <= s.labels.items())
