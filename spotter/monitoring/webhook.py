"""Delivery of events by HTTP POST. No message quotes the URL, since any part can be a secret."""

from base64 import b64encode
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from spotter.errors import OutputError, UsageError
from spotter.monitoring.actions import ActionTimeoutError
from spotter.video.http import URL_SAFE_CHARACTERS, create_tls_context, describe_http_error


class Webhook:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError("webhook: expected an http:// or https:// URL with a host")
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "Spotter"}
        if parts.username is not None:
            credentials = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
            self._headers["Authorization"] = f"Basic {credentials.decode()}"
        path, query = (quote(part, URL_SAFE_CHARACTERS) for part in (parts.path, parts.query))
        host = parts.netloc.rpartition("@")[2]
        self._url = parts._replace(netloc=host, path=path, query=query, fragment="").geturl()
        # No redirect handler: it would drop the body, and send the credentials to another host.
        self._opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(context=create_tls_context()),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def post_json(self, payload: bytes) -> None:
        """Raises OutputError unless the server answers with a 2xx status."""
        try:
            message = request.Request(self._url, payload, self._headers)
            self._opener.open(message, timeout=self._timeout).close()
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
            if isinstance(getattr(error, "reason", error), TimeoutError):
                raise ActionTimeoutError(
                    f"no response within action_timeout={self._timeout:g} s"
                ) from None
            raise OutputError(describe_http_error(error)) from None
