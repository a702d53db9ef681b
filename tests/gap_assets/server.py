"""A real Dagster webserver and daemon on loopback, driven through the API that the UI itself uses."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg

from gap_assets.definitions import defs
from gap_assets.serving import free_port, is_listening

DESIGNGAP = [sys.executable, "-c", "from gap_assets.cli import main; main()"]
DEADLINE_SECONDS = 400
LOCATION = {"repositoryLocationName": "gap_assets.definitions", "repositoryName": "__repository__"}
# The daemon looks at backfills every 30 seconds, and has no setting for that.
BRISK_BACKFILLS = """
import sys
if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import controller
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 5
"""


@dataclass
class Server:
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def wait_for(self, condition, what):
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (value := condition()):
            assert self.process.poll() is None, f"The server ended while we waited for {what}"
            assert time.monotonic() < deadline, f"Timed out waiting for {what}"
            time.sleep(1)
        return value

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=120
        ) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def add_partition(self, key):
        mutation = """mutation($key: String!, $where: RepositorySelector!) {
            addDynamicPartition(partitionsDefName: "studies", partitionKey: $key, repositorySelector: $where)
            { __typename } }"""
        assert self.ask(mutation, key=key, where=LOCATION) == {"__typename": "AddDynamicPartitionSuccess"}

    def backfill(self, keys):
        """Every asset for these studies, to the end."""
        assets = [{"path": key.path} for key in defs.resolve_all_asset_keys()]
        mutation = """mutation($what: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $what)
            { ... on LaunchBackfillSuccess { backfillId } } }"""
        launched = self.ask(mutation, what={"assetSelection": assets, "partitionNames": keys})
        return self.wait_for_backfill(launched["backfillId"])

    def wait_for_backfill(self, backfill_id):
        """The filter for its runs, once it has succeeded."""
        query = """query($id: String!) { partitionBackfillOrError(backfillId: $id) {
            ... on PartitionBackfill { status } } }"""

        def outcome():
            status = self.ask(query, id=backfill_id)["status"]
            return status if status != "REQUESTED" else None

        assert self.wait_for(outcome, "the backfill") == "COMPLETED_SUCCESS"
        return dg.RunsFilter.for_backfill(backfill_id)


@contextmanager
def serving(command, env=os.environ, **options):
    with TemporaryDirectory() as hooks:
        Path(hooks, "sitecustomize.py").write_text(BRISK_BACKFILLS)
        variables = {**env, "PYTHONPATH": os.pathsep.join(filter(None, (hooks, env.get("PYTHONPATH"))))}
        port = free_port()
        server = Server(
            subprocess.Popen([*map(str, command), "--port", str(port)], env=variables, **options), port
        )
        try:
            server.wait_for(lambda: is_listening(port), "it to listen")
            yield server
        finally:
            server.process.terminate()
            server.process.wait(DEADLINE_SECONDS)
