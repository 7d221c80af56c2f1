"""Kept connections on one TLS context, through requests' adapter.

No error from here names a URL's path or chains the library's own, as either can hold a token.
"""

import functools
import os
import ssl
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from .config import send_timeout
from .connection import Connection, Posted, Posts
from .errors import OutcomeUnknown, SendError, TryAgain
from .forks import ForkAware

CONNECT_TIMEOUT = 5.0
_MOST_ROUTES = 64


def exchange(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    timeout: float | None,
    read: Callable[[urllib3.BaseHTTPResponse], bytes],
) -> tuple[int, Mapping[str, str], bytes]:
    """An answer's status, headers and body. `read` takes as much of a stream as is wanted."""
    parts = urlsplit(url)
    origin, length = f"{parts.scheme}://{parts.netloc}", str(len(body or b""))
    request: Any = requests.PreparedRequest()
    request.method, request.url, request.body = method, url, body
    request.headers = {
        "Host": parts.netloc.rpartition("@")[2],
        "Accept-Encoding": "identity",
        **headers,
        "Content-Length": length,
    }
    written = "".join([*request.headers, *request.headers.values()])
    if not (written.isascii() and written.isprintable()):
        raise ValueError("A header holds a line break, or a character that is not ASCII.")
    route = routes.to(origin)
    timeouts: Any = _timeouts(timeout or send_timeout.get())
    try:
        response = route.send(request, True, timeouts, proxies=route.proxies).raw
        if isinstance(response, Posted):
            return response.status, response.headers, bytes(response.body)
        try:
            return response.status, response.headers, read(response)
        finally:
            response.close()  # Keeps the connection only if the body was read to its end.
            response.release_conn()
    except (requests.RequestException, urllib3.exceptions.HTTPError, OSError) as error:
        raised = failure(error, parts.hostname)
    # Its other connections may be as dead, and the one resend must not be spent on them.
    routes.forget(origin)
    raise raised


@functools.lru_cache(maxsize=16)
def _timeouts(read: float) -> urllib3.Timeout:
    return urllib3.Timeout(connect=CONNECT_TIMEOUT, read=read)


def failure(error: Exception, host: str | None) -> SendError:
    """Says whether the request that ended in this error can have arrived."""
    cause = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
    cause = getattr(cause, "reason", None) or cause
    # urllib3 also blames the proxy for a hang-up after the request has left.
    cause = getattr(cause, "original_error", None) or cause
    if isinstance(cause, urllib3.exceptions.ConnectTimeoutError):
        return TryAgain(f"could not connect to {host} ({type(cause).__name__})")
    return OutcomeUnknown(f"{host} did not answer ({type(cause).__name__})")


_quoted = functools.lru_cache(maxsize=64)(requests.utils.requote_uri)


class _Route(HTTPAdapter):
    """The way to one origin. What requests would work out per call is worked out once."""

    def __init__(self, origin: str) -> None:
        super().__init__(pool_maxsize=256)
        self.proxies = requests.utils.get_environ_proxies(origin)
        proxy = requests.utils.select_proxy(origin, self.proxies)
        manager = self.proxy_manager_for(proxy) if proxy else self.poolmanager
        secure = origin.startswith("https:")
        options = {"ssl_context": routes.tls()} if secure else {}
        self._pool = manager.connection_from_url(origin, options)
        self._direct = secure or not proxy
        self._posts: Posts | None = None
        # SOCKS, and tools that record calls for tests, bring connections of their own.
        if secure and self._pool.ConnectionCls is Connection.__base__:
            self._pool.ConnectionCls = Connection
            if not proxy:
                host, port = self._pool.host, self._pool.port
                self._posts = Posts(host, port, timeout=CONNECT_TIMEOUT, **options)

    def get_connection_with_tls_context(
        self, request: requests.PreparedRequest, *args: Any, **kwargs: Any
    ) -> Any:
        return self._posts if self._posts and request.method == "POST" else self._pool

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The shared context verifies. Naming a bundle here would reload it per connection."""

    def request_url(self, request: requests.PreparedRequest, proxies: Any) -> str:
        return _quoted(request.path_url) if self._direct else str(request.url)

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        """Leaves out the cookies and the copy of the headers, which nothing here reads."""
        response = requests.Response.__new__(requests.Response)
        response.request, response.raw = req, resp
        response.status_code, response.headers = resp.status, resp.headers
        return response


class _Routes(ForkAware):
    """Made under a lock: a first burst would otherwise load the certificates once per thread."""

    def __init__(self) -> None:
        self._tls: ssl.SSLContext | None = None
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._lock = threading.RLock()
        self._known: dict[str, _Route] = {}

    def to(self, origin: str) -> _Route:
        with self._lock:
            if origin not in self._known:
                if len(self._known) >= _MOST_ROUTES:
                    del self._known[next(iter(self._known))]
                self._known[origin] = _Route(origin)
            return self._known[origin]

    def forget(self, origin: str) -> None:
        with self._lock:
            self._known.pop(origin, None)

    def tls(self) -> ssl.SSLContext:
        """Trusts what requests trusts, and the system's own certificates."""
        with self._lock:
            if self._tls is None:
                context = ssl.create_default_context()
                bundle = (
                    os.environ.get("REQUESTS_CA_BUNDLE") or requests.utils.DEFAULT_CA_BUNDLE_PATH
                )
                context.load_verify_locations(
                    **{"capath" if os.path.isdir(bundle) else "cafile": bundle}
                )
                self._tls = context
            return self._tls


routes = _Routes()
