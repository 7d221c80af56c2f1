"""What the environment holds goes only to the vendor, or to the server that it names."""

import pytest

from chloe.agent.model import ModelError
from chloe_adapters.anthropic import AnthropicModel
from chloe_adapters.openai import OpenAIModel
from tests.models.streams import KEY, anthropic_says, ask, openai_says

pytestmark = pytest.mark.parametrize(
    ("kind", "prefix", "says"),
    [(OpenAIModel, "OPENAI", openai_says), (AnthropicModel, "ANTHROPIC", anthropic_says)],
)


@pytest.fixture(autouse=True)
def environment(monkeypatch, prefix, says):
    monkeypatch.setenv(f"{prefix}_API_KEY", "private-key")
    for name in ("AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{prefix}_{name}", f"private-{name}")


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("headers", ["", "X-Gate: private-a\nauthorization: Bearer private-b"])
@pytest.mark.parametrize("named", [None, "http://127.0.0.1:1"])
def test_another_server_gets_none_of_it(
    monkeypatch, server, kind, prefix, says, key, headers, named
):
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", headers)
    monkeypatch.setenv(f"{prefix}_BASE_URL", named or "")
    server.streams(*says("ok"))
    ask(kind("m", base_url=server.url, api_key=key))
    sent = server.requests[0].headers
    assert "private" not in str(sent)
    assert sent["Authorization"] == f"Bearer {key or 'none'}"


@pytest.mark.parametrize("order", [1, -1])
def test_two_spellings_of_a_header_keep_our_key(monkeypatch, server, kind, prefix, says, order):
    lines = ["Authorization: private", "authorization: private"][::order]
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "\n".join(lines))
    server.streams(*says("ok"))
    ask(kind("m", base_url=server.url, api_key="ours"))
    assert set(server.requests[0].headers["Authorization"].split(", ")) == {"Bearer ours"}


def test_the_server_that_the_environment_names_gets_it(monkeypatch, server, kind, prefix, says):
    monkeypatch.setenv(f"{prefix}_BASE_URL", f"{server.url}/")
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "X-Gate: a")
    server.streams(*says("ok"))
    ask(kind("m", base_url=server.url))
    sent = server.requests[0].headers
    assert (sent["Authorization"], sent["X-Gate"]) == ("Bearer private-key", "a")


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://api.{}.com/v1", True),
        ("http://api.{}.com", False),
        ("https://api.{}.com.example.com", False),
        ("https://api.{}.com@example.com", False),
    ],
)
def test_only_the_vendors_own_address_is_the_vendor(kind, prefix, url, trusted):
    model = kind("m", base_url=url.format(prefix.lower()))
    assert model.secrets == (("private-key",) if trusted else ())


def test_a_server_that_wanted_a_key_is_explained(server, kind, prefix):
    server.refuses(401)
    with pytest.raises(ModelError, match=f"pass api_key=, since {prefix}_API_KEY is not sent"):
        ask(kind("m", base_url=server.url))
