"""Reading in batches keeps what streaming gives, over whatever a connection goes through."""

import gzip
import itertools
import socket
import ssl
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx2
import openai
import pytest
import trustme

from chloe.agent.model import ModelUnavailable
from chloe.errors import Cancelled
from chloe.testing.openai import FakeOpenAI
from chloe_adapters import _model_call
from chloe_adapters.openai import OpenAIModel
from tests.models.streams import HI, KEY, ask, chunk, openai_says, wire


class Write:
    def __init__(self, shown=True, cancel_after=None):
        self.shown, self.cancel_after = shown, cancel_after
        self.began, self.words = time.monotonic(), []

    def __call__(self, words):
        elapsed = time.monotonic() - self.began
        self.words += [(elapsed, words)] if words else []
        if self.cancel_after and elapsed > self.cancel_after:
            raise Cancelled


@pytest.fixture(params=["shown", "not shown", "a given client"])
def way(request, server):
    def start(cancel_after=None, **options):
        if request.param == "a given client":
            client = openai.OpenAI(api_key=KEY, base_url=server.url)
            model = OpenAIModel("m", client=client, **options)
        else:
            model = server.model(OpenAIModel, **options)
        return model, Write(request.param != "not shown", cancel_after)

    return start


def paced(count):
    return [chunk(content="a "), 0.01] * count


def test_first_words_come_at_once_the_rest_in_batches_and_the_end_is_not_late(server, way):
    ended = []
    server.streams(*paced(150), lambda: ended.append(time.monotonic()), *openai_says())
    model, write = way(timeout=1)
    completion = model.complete(HI, write)
    assert time.monotonic() - ended[0] < 0.6
    assert "".join(words for _, words in write.words) == completion.text == "a " * 150
    assert write.words[0][0] < ended[0] - write.began - 0.7
    assert 1 < len(write.words) < 50


def test_a_crowded_process_reads_less_often(monkeypatch):
    slept, clock, write = [], itertools.count(step=10), Write()
    fake_time = SimpleNamespace(monotonic=clock.__next__, sleep=slept.append)
    monkeypatch.setattr(_model_call, "time", fake_time)
    for interval in (0.0, 2.0, 60.0):
        write.least_interval = lambda seconds=interval: seconds
        with socket.socket() as idle:
            _model_call.ModelCall(write, 600)._pause(idle.fileno(), 0.25)
    assert slept == [0.25, 0.5, 0.75]


class Place:
    """Stands for the lock that the streams of a crowd queue for."""

    def __init__(self, is_stuck=False):
        self.is_stuck, self.asked, self.held = is_stuck, 0, 0

    def acquire(self, timeout):
        self.asked += 1
        self.held += not self.is_stuck
        return not self.is_stuck

    def release(self):
        self.held -= 1


@pytest.mark.parametrize(("interval", "is_stuck"), [(0.99, False), (1.0, False), (1.0, True)])
def test_streams_queue_only_in_a_crowd_and_only_to_read(server, monkeypatch, interval, is_stuck):
    monkeypatch.setattr(_model_call._reading_queue, "_lock", place := Place(is_stuck))
    server.streams(*paced(40), *openai_says())
    held = []

    def write(words):
        held.append(place.held)

    write.least_interval = lambda: interval
    assert server.model(OpenAIModel).complete(HI, write).text == "a " * 40
    assert (bool(place.asked), {*held, place.held}) == (interval == 1, {0})


def test_nobody_waits_for_a_stream_that_is_stuck(monkeypatch):
    queue, waits, now = _model_call._ReadingQueue(), [], [100.0]
    monkeypatch.setattr(_model_call, "time", SimpleNamespace(monotonic=lambda: now[0]))
    queue.join(ExitStack())
    queue._lock = SimpleNamespace(acquire=lambda timeout: waits.append(timeout))
    for now[0] in (101.0, 104.0):
        queue.join(ExitStack())
    assert waits == [2, 0]


def test_a_stream_that_breaks_leaves_the_queue(monkeypatch):
    monkeypatch.setattr(_model_call._reading_queue, "_lock", place := Place())
    call = _model_call.ModelCall(SimpleNamespace(least_interval=lambda: 5.0), 600)
    monkeypatch.setattr(call, "_pause", lambda socket, seconds: 1000)

    def chunks():
        time.sleep(0.002)  # Only a read that had to wait is followed by a pause.
        yield from (b"a", b"b")
        assert place.held == 1
        raise ConnectionResetError

    with socket.socket() as idle:
        response = httpx2.Response(200, content=chunks(), extensions={"fileno": idle.fileno()})
        response.request = httpx2.Request("POST", "http://127.0.0.1")
        batches = call.batches(response, lambda: 0.25)
        assert (next(batches), next(batches), place.held) == (b"a", b"b", 0)
        with pytest.raises(ConnectionResetError):
            next(batches)


def test_a_call_is_cancelled_in_the_middle_of_a_stream(server, way):
    server.streams(*paced(3000))
    model, write = way(cancel_after=0.2)
    with pytest.raises(Cancelled):
        model.complete(HI, write)
    assert time.monotonic() - write.began < 2
    assert server.client_left.wait(10)


def test_silence_after_words_times_out(server, way):
    server.streams(*paced(30), 30.0)
    model, write = way(timeout=0.5)
    with pytest.raises(ModelUnavailable, match=r"timeout=0\.5"):
        model.complete(HI, write)
    assert "".join(words for _, words in write.words) == "a " * 30


def test_an_endless_answer_meets_the_time_limit(server, way):
    server.streams(*paced(3000))
    model, write = way(time_limit=0.3)
    with pytest.raises(ModelUnavailable, match="time_limit"):
        model.complete(HI, write)


def test_a_huge_answer_is_not_held_up(server, way):
    server.streams(*[wire(chunk(content="a ")) * 100] * 300, *openai_says())
    model, write = way(time_limit=20)
    assert model.complete(HI, write).text == "a " * 30_000


def test_a_stream_that_is_not_chunked(server, way):
    parts = [wire(chunk(content="a")), 0.3, *map(wire, openai_says("b"))]
    server.answers.append((200, {"Connection": "close"}, parts))
    model, write = way()
    assert model.complete(HI, write).text == "ab"
    assert [words for _, words in write.words] == ["a", "b"]


def test_a_compressed_stream(server, way):
    body = gzip.compress(b"".join(map(wire, openai_says("ok"))))
    server.answers.append((200, {"Content-Encoding": "gzip"}, [body[:20], 0.01, body[20:]]))
    assert ask(way()[0])[0].text == "ok"


def test_the_environments_proxy_is_used(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.streams(*openai_says("ok"))
    ask(OpenAIModel("m", base_url=f"{server.url}/v1"))
    assert server.requests[0].path == f"{server.url}/v1/chat/completions"


@pytest.mark.parametrize(
    ("name", "trusted", "works"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("example.com", True, False)],
)
def test_a_servers_certificate_is_checked(monkeypatch, tmp_path, name, trusted, works):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with FakeOpenAI("ok", tls=tls) as fake:
        model = OpenAIModel("m", base_url=fake.url, api_key=fake.key, retries=0)
        if works:
            assert ask(model)[0].text == "ok"
        else:
            with pytest.raises(ModelUnavailable, match="certificate"):
                ask(model)
