"""A real RTSP server on loopback, fed by ffmpeg."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

IS_AVAILABLE = all(map(shutil.which, ("mediamtx", "ffmpeg")))
PASSWORD = "hunter2"
_START_TIMEOUT = 60  # Seconds.


class RtspServer:
    """Plays a clip in a loop at `url`, in real time."""

    def __init__(self, clip: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url = f"rtsp://me:{PASSWORD}@{address}/live"
        self._clip, self._processes = clip, []
        self._settings, self._log = clip.with_suffix(".yml"), clip.with_suffix(".log")
        actions = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "rtspAddress": address,
            "rtspTransports": ["tcp"],
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "authInternalUsers": [{"user": "me", "pass": PASSWORD, "permissions": actions}],
            "paths": {"live": {}},
        }
        self._settings.write_text(json.dumps(settings))

    def start(self) -> None:
        self._log.write_text("")
        self._start_process(["mediamtx", self._settings], "[RTSP]")
        play = ["ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", self._clip]
        self._start_process(
            [*play, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", self.url], "is publishing"
        )

    def stop(self) -> None:
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def _start_process(self, command: list, ready: str) -> None:
        with self._log.open("a") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self._log.parent
            )
        self._processes.append(process)
        deadline = time.monotonic() + _START_TIMEOUT
        while ready not in self._log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(self._log.read_text())
            time.sleep(0.02)

    def __enter__(self) -> RtspServer:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
