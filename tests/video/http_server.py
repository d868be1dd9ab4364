"""An HTTP server on loopback that requires a password."""

import base64
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2

from tests.video.rtsp import PASSWORD
from tests.video.support import create_numbered_frames

CHUNKED_HEADER = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CLOSE_HEADER = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"
_AUTHORIZATION = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


def encode_chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class _Handler(BaseHTTPRequestHandler):
    """Serves `get_response` if set; otherwise files, /redirect/FILE, /camera and /stalled."""

    def do_GET(self):
        server = self.server
        if self.headers["Authorization"] != _AUTHORIZATION:
            self._send_headers(401, {"WWW-Authenticate": 'Basic realm="test"'})
            return
        server.requested_paths.append(self.path)
        path = server.directory / self.path[1:]
        if server.get_response:
            self.wfile.writelines(server.get_response())
        elif self.path.startswith("/redirect/"):
            self._send_headers(302, {"Location": self.path.removeprefix("/redirect")})
        elif self.path == "/camera":
            self._send_camera_frames()
            server.shutdown_event.wait()
        elif self.path == "/stalled":
            server.shutdown_event.wait()
        elif path.is_file():
            self._send_file(path.read_bytes())
        else:
            self.send_error(404)

    def log_message(self, *_):
        pass

    def _send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_file(self, data):
        size, offset = len(data), 0
        if self.server.supports_ranges:
            offset = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            content_range = f"bytes {offset}-{size - 1}/{size}"
            self._send_headers(
                206, {"Content-Length": size - offset, "Content-Range": content_range}
            )
        else:
            self._send_headers(200, {"Content-Length": size})
        self.wfile.write(data[offset:][: self.server.max_response_size])

    def _send_camera_frames(self):
        self._send_headers(200, {"Content-Type": "multipart/x-mixed-replace; boundary=part"})
        for image in create_numbered_frames(100):
            jpeg = cv2.imencode(".jpg", image)[1].tobytes()
            header = f"--part\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write(header.encode() + jpeg + b"\r\n")
            time.sleep(0.002)


@contextmanager
def start_server(directory, certificate_and_key=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate_and_key:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate_and_key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        scheme = "https" if certificate_and_key else "http"
        server.url = f"{scheme}://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.directory, server.requested_paths = directory, []
        server.supports_ranges, server.max_response_size, server.get_response = False, None, None
        server.shutdown_event, server.handle_error = threading.Event(), lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown_event.set()
            server.shutdown()
