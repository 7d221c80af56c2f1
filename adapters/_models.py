"""What the model adapters share: a client per process, time limits, retries and safe errors."""

import os
import random
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar, TypedDict

import httpx2
from requests.utils import get_environ_proxies, select_proxy

from chloe.agent.model import Completion, ModelError, ModelUnavailable, Prices, Prompt
from chloe.config import optional_secret, secret
from chloe.forks import ForkAware

from ._model_answer import Assembler, events_in
from ._model_call import Interrupted, ModelCall
from ._model_errors import error_for
from ._model_messages import Json, to_json
from ._model_thoughts import Thoughts
from ._model_transport import Transport

LONGEST_RETRY_WAIT = 2.0
"""A longer wait is left to the turn, which waits in the store and holds no thread."""
_CONNECT_TIMEOUT = 10.0
_MOST_REFUSALS = 3
_NO_KEY = "none"  # A local server needs no key, but the SDKs want one.
_WRITES_THOUGHTS = re.compile(r"(?<![a-z0-9])r1(?![a-z0-9])|qwq|think", re.IGNORECASE)
_ANSWERS_HELD = 10


class Options(TypedDict, total=False):
    api_key: str | None
    base_url: str | None
    client: Any
    prices: Prices | None
    timeout: float
    time_limit: float
    retries: int
    max_tokens: int | None
    extra_body: Mapping[str, Any] | None


class SdkModel(ForkAware, ABC):
    """A model behind one of the official SDKs, whose clients and errors are alike."""

    _sdk: ModuleType
    _client_class: ClassVar[type[Any]]
    _variables: ClassVar[str]
    _vendor_url: ClassVar[str]

    def __init__(
        self,
        name: str,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        client: Any = None,
        prices: Prices | None = None,
        timeout: float = 120,
        time_limit: float = 600,
        retries: int = 2,
        max_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        """`timeout` is the longest silence, in seconds, and `time_limit` bounds a whole call.

        `extra_body` adds fields to each request, and a field set to `None` is left out.
        """
        if not isinstance(name, str) or not name.strip():
            raise ValueError("Give the model's name as its server knows it.")
        if prices is not None and not isinstance(prices, Prices):
            raise TypeError("Pass prices=chloe.Prices(input=..., output=...).")
        if min(timeout, time_limit, 1 if max_tokens is None else max_tokens) <= 0 or retries < 0:
            raise ValueError(
                "timeout, time_limit and max_tokens must be above 0, retries 0 or more."
            )
        self.name = name.strip()
        self.prices = prices
        self._timeout = min(timeout, time_limit)
        self._time_limit = time_limit
        self._retries = retries
        self._max_tokens = max_tokens
        self._extra_body = dict(extra_body or {})
        self._given_client = client
        if client is None:
            self._url = self._read_url(base_url) or httpx2.URL(self._vendor_url)
            key = self._key = self._read_key(api_key)
        else:
            self._check_client(client, alone=api_key is None and base_url is None)
            self._url = httpx2.URL(str(client.base_url))
            key = self._key = getattr(client, "api_key", None) or getattr(client, "auth_token", "")
        # Local servers take words like "ollama" as keys, and striking those out would garble logs.
        self.secrets = (key,) if isinstance(key, str) and len(key) >= 8 else ()
        # How many more answers to hold back in case they begin with unmarked reasoning.
        self._answers_to_hold = _ANSWERS_HELD if _WRITES_THOUGHTS.search(self.name) else 0
        self._client: Any = None
        self._connecting = threading.Lock()
        self.watch_forks()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def complete(self, prompt: Prompt, write: Callable[[str], None]) -> Completion:
        """Streams one answer to `write`. Raises `ModelError`, or whatever `write` raised."""
        call = ModelCall(write, self._time_limit)
        try:
            outcome = self._with_retries(prompt, call)
        except Interrupted as interrupted:
            raise interrupted.error from None
        # Raised out here so that it is not chained to the SDK's error, which holds the key.
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome

    def after_fork_in_child(self) -> None:
        """Starts with no client: a child must not talk over its parent's connections."""
        self._client = None
        self._connecting = threading.Lock()

    @abstractmethod
    def _request(self, prompt: Prompt, refusals: str, thoughts: Thoughts) -> tuple[Json, Assembler]:
        """A request's fields, and the reader of its answer.

        `refusals` has a line for each time that the server refused this prompt. What it objected
        to is left out, if the call can do without: earlier reasoning, say, or cache markers.
        """

    @abstractmethod
    def _path_for(self, answer: Assembler) -> str:
        """Where to post the request whose answer this will read."""

    @cached_property
    def _at_vendor(self) -> bool:
        host = httpx2.URL(self._vendor_url).host
        return self._url.scheme == "https" and f".{self._url.host}".endswith(f".{host}")

    def _is_trusted(self) -> bool:
        """Whether this server may have the credentials that the environment holds."""
        named = os.environ.get(f"{self._variables}_BASE_URL", "").strip()
        return self._at_vendor or _origin(httpx2.URL(named)) == _origin(self._url)

    def _read_url(self, given: str | None) -> httpx2.URL | None:
        text = optional_secret(given, f"{self._variables}_BASE_URL")
        if text and not text.lower().startswith(("http://", "https://")):
            raise ValueError("base_url must start with http:// or https://.")
        try:
            return httpx2.URL(text) if text else None
        except httpx2.InvalidURL as error:
            raise ValueError(f"base_url is not a valid address. {error}") from None

    def _read_key(self, given: str | None) -> str:
        variable = f"{self._variables}_API_KEY"
        if self._at_vendor:
            return secret(given, variable, "api_key")
        if given is None and not self._is_trusted():
            return _NO_KEY
        return optional_secret(given, variable) or _NO_KEY

    def _check_client(self, client: Any, alone: bool) -> None:
        if not alone:
            raise ValueError("Pass either client=, or api_key= and base_url=.")
        if not hasattr(client, "__enter__") or not hasattr(client, "with_options"):
            raise TypeError(f"client= takes a synchronous client of {self._sdk.__name__}'s SDK.")

    def _connect(self) -> Any:
        with self._connecting:
            if self._client is None:
                timeout = self._sdk.Timeout(
                    self._timeout, connect=min(self._timeout, _CONNECT_TIMEOUT)
                )
                # The SDKs' own retries cannot be cancelled, and wait as long as they are told to.
                options = {"timeout": timeout, "max_retries": 0}
                if self._given_client is None:
                    self._client = self._client_class(
                        api_key=self._key,
                        base_url=self._url,
                        default_headers=None if self._is_trusted() else self._without_environment(),
                        http_client=self._http_client(),
                        **options,
                    )
                else:
                    self._client = self._given_client.with_options(**options)
            return self._client

    def _http_client(self) -> httpx2.Client | None:
        """A proxy is left to the SDK's own client."""
        if select_proxy(str(self._url), get_environ_proxies(str(self._url))):
            return None
        return httpx2.Client(transport=Transport(), follow_redirects=True)

    def _without_environment(self) -> dict[str, Any]:
        """Headers that undo those which the SDK would take from the environment by itself."""
        lines = os.environ.get(f"{self._variables}_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in lines if ":" in line]
        ours = {"Authorization": f"Bearer {self._key}", "X-Api-Key": self._key}
        headers = {
            name: self._sdk.omit
            for name in ["OpenAI-Organization", "OpenAI-Project", *names]
            if name.lower() not in ("anthropic-version", "content-type")
        }
        for name in names:
            # Some releases of the SDKs would send another spelling beside their own.
            if (usual := name.title()) in ours:
                headers[name if usual in names else usual] = ours[usual]
        return headers

    def _with_retries(self, prompt: Prompt, call: ModelCall) -> Completion | ModelError:
        refusals: list[str] = []
        retries, refused = 0, None
        while True:
            thoughts = Thoughts(possible=not self._at_vendor, expected=self._answers_to_hold > 0)
            fields, answer = self._request(prompt, "\n".join(refusals), thoughts)
            fields = {"model": self.name, "stream": True, **fields}
            body = {name: value for name, value in fields.items() if value is not None}
            if refused and body == refused[0]:
                return refused[1]
            try:
                return self._stream(body, answer, call)
            except Exception as error:  # Whatever a server sends, the caller gets a ModelError.
                failure = self._failure(error, answer)
                wait = self._retry_wait(error, failure, retries)
            # Only calls that produced nothing are repeated, so no word is shown or paid for twice.
            if not answer.is_empty():
                return failure
            if type(failure) is ModelError and len(refusals) < _MOST_REFUSALS:
                refusals.append(" ".join(str(failure).split()))
                refused = (body, failure)
            elif wait is not None and wait <= min(LONGEST_RETRY_WAIT, call.time_left()):
                call.wait(wait)
                retries += 1
            else:
                return failure

    def _stream(self, body: Json, answer: Assembler, call: ModelCall) -> Completion:
        # Azure's and Bedrock's clients read and change the body, so a given one gets a dict.
        sent = {"content": to_json(body)} if self._given_client is None else {"body": body}
        path = self._path_for(answer)
        response = self._connect().post(path, cast_to=httpx2.Response, stream=True, **sent)
        with closing(response):
            answer.started = True
            for events in self._events(response, call, answer):
                call.check(answer.read(events))
        held, completion = answer.finish()
        if held:
            call.write(held)
        if answer.thoughts.unopened:
            self._answers_to_hold = _ANSWERS_HELD
        elif completion.text:
            self._answers_to_hold -= 1
        return completion

    def _events(
        self, response: httpx2.Response, call: ModelCall, answer: Assembler
    ) -> Iterator[list[Json]]:
        """Plain JSON: the SDKs' typed events cost time, and trip on compatible servers."""
        if "amazon.eventstream" in response.headers.get("content-type", ""):  # Bedrock's is binary.
            stream = self._sdk.Stream(cast_to=object, response=response, client=self._connect())
            return ([event] for event in stream)
        return events_in(call.batches(response, lambda: answer.pause))

    def _retry_wait(self, error: Exception, failure: ModelError, retries: int) -> float | None:
        if retries >= self._retries or not isinstance(failure, ModelUnavailable):
            return None
        if failure.started and "overloaded" not in str(failure).lower():
            return None  # The server may bill for it.
        if (
            isinstance(error, self._sdk.APIStatusError)
            and error.response.headers.get("x-should-retry") == "false"
        ):
            return None
        backoff: float = min(LONGEST_RETRY_WAIT, 0.5 * 2**retries) * random.uniform(0.75, 1)
        return failure.after or backoff

    def _is_timeout(self, error: Exception) -> bool:
        return isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException)

    def _failure(self, error: Exception, answer: Assembler) -> ModelError:
        """An error of the right class, which holds no key and is chained to nothing."""
        cause = self._cause(error)
        text = str(cause)
        for each in self.secrets:
            text = text.replace(each, "[redacted]")
        failure = type(cause)(
            f"The call to {self.name} failed: {text[:500]}",
            started=answer.started or self._is_timeout(error),
            usage=answer.usage(),
        )
        if isinstance(failure, ModelUnavailable) and isinstance(cause, ModelUnavailable):
            failure.after = cause.after
        return failure

    def _cause(self, error: Exception) -> ModelError:
        if isinstance(error, ModelError):
            return error
        if self._is_timeout(error):
            connect = f"at most {_CONNECT_TIMEOUT:g} seconds to connect"
            return ModelUnavailable(f"its server timed out ({connect}, timeout={self._timeout:g})")
        if isinstance(error, self._sdk.APIConnectionError | httpx2.RequestError):
            return ModelUnavailable(f"the connection failed: {error.__cause__ or error}")
        if not isinstance(error, self._sdk.APIStatusError):
            return ModelError(f"{type(error).__name__}: {error}")
        status = error.response.status_code
        text = f"{status} {error.body or error}"  # The SDK's message leaves out the error's code.
        if status in (401, 403) and self._key == _NO_KEY:
            variable = f"{self._variables}_API_KEY"
            text = f"pass api_key=, since {variable} is not sent to a base_url=. {text}"
        return error_for(status, text, error.response.headers)


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
