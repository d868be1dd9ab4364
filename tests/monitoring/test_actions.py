"""Commands, snapshots, and webhooks to a server on loopback."""

import json
import shlex
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import psutil
import pytest

from spotter.errors import UsageError
from spotter.monitoring import actions as actions_module
from spotter.monitoring.actions import Actions
from spotter.monitoring.events import Event
from spotter.video.frame import create_frame
from tests.cli.fake_process import wait_until

EVENTS = [Event("appear", 1.0, "ERROR 41"), Event("change", 2.0, "Ошибка 47")]
FRAME = create_frame(np.full((16, 16), 200, np.uint8))
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def run_actions(events=EVENTS, *, command=None, webhook=None, snapshots=None, timeout=60):
    """Return the submitted events, the notices about failures, and the failure count."""
    notices = []
    actions = Actions(command, webhook, snapshots, timeout, notices.append)
    actions.create_directory()
    submitted = [actions.submit_event(event, FRAME, False) for event in events]
    actions.close()
    return submitted, [n for n in notices if not n.startswith("waiting")], actions.failure_count


@contextmanager
def serve_webhook(status):
    """Yield a URL with secrets, and the (path, headers, body) of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append((self.path, self.headers, json.loads(body)))
            self.send_response(status, "secret")
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://me:secret@127.0.0.1:{server.server_port}/secret?key=secret", requests
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def disable_proxies(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@needs_posix
def test_command_receives_text_as_data_and_keeps_standard_output_clean(
    tmp_path, capfd, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    events = [*EVENTS, Event("appear", 3.0, "'\"; touch a; $(touch b)")]
    assert run_actions(events, command="cat >> log; echo done")[1:] == ([], 0)
    rows = (tmp_path / "log").read_text("utf-8").splitlines()
    assert [json.loads(row)["text"] for row in rows] == [event.text for event in events]
    assert [path.name for path in tmp_path.iterdir()] == ["log"]
    output = capfd.readouterr()
    assert (output.out, output.err) == ("", "done\n" * 3)


def test_failing_command_is_reported_for_each_event(tmp_path):
    assert run_actions(command="exit 7")[1:] == (
        [
            "exec failed for the appear event at 1.000 s: exit status 7",
            "exec failed for the change event at 2.000 s: exit status 7",
        ],
        2,
    )
    assert "cannot start it" in run_actions(command=[tmp_path / "missing"])[1][0]


@needs_posix
def test_hanging_command_is_killed_with_its_children_and_the_rest_are_skipped(tmp_path):
    command = f"sleep 600 & echo $! > {shlex.quote(str(tmp_path / 'pid'))}; wait"
    _, notices, failure_count = run_actions(command=command, timeout=0.5)
    assert "killed after action_timeout=0.5 s" in notices[0]
    assert (notices[1:], failure_count) == (["exec did not run for 1 of the events"], 2)
    process_id = int((tmp_path / "pid").read_text())
    wait_until(
        lambda: all(
            process.pid != process_id or process.info["status"] == psutil.STATUS_ZOMBIE
            for process in psutil.process_iter(["status"])
        )
    )


def test_full_queue_skips_jobs_without_blocking():
    notices, is_released, finished = [], threading.Event(), []
    queue = actions_module.ActionQueue("exec", 2, notices.append)
    is_started = threading.Event()
    queue.submit_job(EVENTS[0], lambda: (is_started.set(), is_released.wait()))
    is_started.wait()
    for index in range(5):
        queue.submit_job(EVENTS[0], lambda index=index: finished.append(index))
    is_released.set()
    queue.close()
    assert (finished, queue.failure_count) == ([0, 1], 3)
    assert sum("too slow" in notice for notice in notices) == 1


def test_snapshot_is_shared_precedes_the_command_and_replaces_no_file(tmp_path):
    program = "import json, os, sys; os.stat(json.load(sys.stdin.buffer)['snapshot'])"
    first, notices, _ = run_actions(command=[sys.executable, "-c", program], snapshots=tmp_path)
    second, _, _ = run_actions(snapshots=tmp_path)
    names = [event.snapshot.name for event in first + second]
    assert names == ["000001_00-00-01.000.jpg"] * 2 + ["000002_00-00-01.000.jpg"] * 2
    assert cv2.imread(first[0].snapshot).mean() == pytest.approx(200, abs=2) and not notices


def test_webhook_posts_each_event_in_order():
    with serve_webhook(204) as (url, requests):
        assert run_actions(webhook=url)[1:] == ([], 0)
    assert [body["text"] for _, _, body in requests] == ["ERROR 41", "Ошибка 47"]
    path, headers, _ = requests[0]
    assert (path, headers["Content-Type"]) == ("/secret?key=secret", "application/json")
    assert headers["Authorization"] == "Basic bWU6c2VjcmV0"


@pytest.mark.parametrize("status", [302, 500])
def test_webhook_failure_is_reported_without_secrets(status):
    with serve_webhook(status) as (url, requests):
        _, notices, failure_count = run_actions(webhook=url)
    assert (len(requests), failure_count) == (2, 2)
    assert all(f"HTTP {status}" in notice and "secret" not in notice for notice in notices)


def test_webhook_that_does_not_answer_times_out():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}/secret"
        assert "no response within" in run_actions(webhook=url, timeout=0.2)[1][0]


@pytest.mark.parametrize("url", ["secret", "http:///secret", "http://127.0.0.1:secret/"])
def test_invalid_webhook_is_rejected_without_secrets(url):
    with pytest.raises(
        UsageError, match=r"^webhook: expected an http:// or https:// URL with a host$"
    ):
        Actions(None, url, None, 1, print)
