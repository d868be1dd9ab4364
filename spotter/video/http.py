"""HTTP and HTTPS through the standard library.

FFmpeg's client in the PyAV wheel does not find the system's certificates, and reports the end of a
response in the same way as a broken connection.
"""

import ssl
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead, responses
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from spotter.errors import SourceError
from spotter.video.byte_stream import ByteStream
from spotter.video.frame_queue import FrameQueue

URL_SAFE_CHARACTERS = "%/:?=&@[]!$'()*+,;~"
_MAX_SKIPPED_BYTES = 1 << 18  # A shorter forward seek reads on; a longer one sends a new request.
_PREFIX_SIZE = 1 << 15  # Bytes that identify a response body.
_COMPARISON_STEP = 1 << 10  # Bytes.
_REQUEST_ERRORS = OSError, HTTPException, ValueError


class HttpClient:
    """Sends requests for one source, with its cookies. Credentials go to their own origin only."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._passwords = request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = request.OpenerDirector()  # `build_opener` would add file: and ftp: URLs.
        self._opener.addheaders = [("User-Agent", "Spotter"), ("Accept", "*/*")]
        for handler in (
            request.ProxyHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(context=create_tls_context()),
            request.UnknownHandler(),
            request.HTTPDefaultErrorHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPErrorProcessor(),
            request.HTTPCookieProcessor(),
            request.HTTPBasicAuthHandler(self._passwords),
            request.HTTPDigestAuthHandler(self._passwords),
        ):
            self._opener.add_handler(handler)

    def send_request(self, url: str, offset: int) -> HTTPResponse:
        """Request the body of `url` from byte `offset`. Raises SourceError."""
        try:
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if parts.username is not None:
                credentials = unquote(parts.username), unquote(parts.password or "")
                self._passwords.add_password(None, f"{parts.scheme}://{host}/", *credentials)
            path, query = (quote(part, URL_SAFE_CHARACTERS) for part in (parts.path, parts.query))
            url = parts._replace(netloc=host, path=path or "/", query=query, fragment="").geturl()
            message = request.Request(url, headers={"Range": f"bytes={offset}-"})
            response: HTTPResponse = self._opener.open(message, timeout=self._timeout)
        except _REQUEST_ERRORS as error:
            if isinstance(error, HTTPError):
                error.close()
            raise SourceError(describe_http_error(error)) from None
        return response


class HttpStream(ByteStream):
    """A response body. If the server supports ranges, it is seekable and resumes after a break."""

    def __init__(self, client: HttpClient, url: str, queue: FrameQueue, offset: int = 0) -> None:
        super().__init__()
        self._client, self._queue, self._request_url = client, queue, url
        self._response = response = client.send_request(url, offset)
        self.url: str = response.url  # After redirects.
        self.content_type = response.headers.get_content_type()
        is_partial = response.status == HTTPStatus.PARTIAL_CONTENT
        self._position, self._response_offset = offset, offset if is_partial else 0
        if is_partial:
            total = response.headers.get("Content-Range", "").rpartition("/")[2]
            self.size = int(total) if total.isdecimal() else None
        elif not self.content_type.startswith("multipart/"):
            self.size = response.length
        self._is_seekable = is_partial and self.size is not None
        self._prefix = b""
        self.is_complete = False  # The server ended the body regularly.

    def seekable(self) -> bool:
        return self._is_seekable

    def close(self) -> None:
        self._response.close()

    def repeats(self, previous: HttpStream) -> bool:
        """Return whether `previous` was a complete download that this response starts again."""
        if not previous.is_complete or self.content_type.startswith("multipart/"):
            return False
        # Compared in steps, so that a live stream is not delayed until the whole prefix arrives.
        sizes = range(_COMPARISON_STEP, _PREFIX_SIZE + 1, _COMPARISON_STEP)
        return all(self.peek(size) == previous._prefix[:size] for size in sizes)

    def _receive(self, size: int, offset: int) -> bytes:
        if (
            self._queue.is_stopped
            or self.failure
            or (self.size is not None and offset >= self.size)
        ):
            return b""
        for is_retry in (False, True) if self._is_seekable else (False,):
            try:
                data = self._read_response(size, offset, must_reopen=is_retry)
            except (SourceError, *_REQUEST_ERRORS) as error:
                failure = describe_http_error(error)
            else:
                if offset == len(self._prefix) < _PREFIX_SIZE:
                    self._prefix += data
                self.is_complete = not data
                return data
        self.failure = failure
        return b""

    def _read_response(self, size: int, offset: int, must_reopen: bool) -> bytes:
        is_near = 0 <= offset - self._response_offset <= _MAX_SKIPPED_BYTES
        if self._is_seekable and (must_reopen or not is_near):
            self._response.close()
            self._response = self._client.send_request(self._request_url, offset)
            is_partial = self._response.status == HTTPStatus.PARTIAL_CONTENT
            self._response_offset = offset if is_partial else 0
        while (skipped := offset - self._response_offset) > 0:
            if not self._read_next(min(skipped, _MAX_SKIPPED_BYTES)):
                return b""
        return self._read_next(size)

    def _read_next(self, size: int) -> bytes:
        data = self._response.read1(size)
        if not data and self.size is not None:
            raise IncompleteRead(b"")
        self._response_offset += len(data)
        return data


def create_tls_context() -> ssl.SSLContext:
    """Verify the chain and the host name, and accept private authorities as browsers do."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # It rejects `openssl req`'s default CA.
    return context


def describe_http_error(error: BaseException) -> str:
    """Describe `error` without its own text, which can quote the URL or the server's reply."""
    match error:
        case SourceError():
            return str(error)
        case HTTPError():
            return f"the server returned HTTP {error.code} {responses.get(error.code, '')}".strip()
        case URLError(reason=BaseException() as reason):
            return describe_http_error(reason)
        case ssl.SSLCertVerificationError():
            return (
                f"certificate verification failed: {error.verify_message}; "
                "to trust a private certificate authority, set SSL_CERT_FILE"
            )
        case TimeoutError():
            return "timed out waiting for data"
        case IncompleteRead() | ConnectionResetError():
            return "the connection closed before the end of the response"
        case OSError(strerror=str(reason)):
            return reason[:1].lower() + reason[1:]
    return f"invalid URL or HTTP response ({type(error).__name__})"
