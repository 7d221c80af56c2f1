"""`chloe play`, run as a developer runs it."""

import socket
import subprocess
import sys

import psutil
import pytest
import requests

from tests.support.processes import ROOT, Server
from tests.web.browsing import say, serious_violations

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.servers
PLAY = (sys.executable, "-m", "chloe_adapters.cli", "play", "tests.web.played:bot", "--port")


@pytest.fixture(scope="module")
def playground(tmp_path_factory):
    store = tmp_path_factory.mktemp("played") / "real.db"
    with Server(*PLAY, "{port}", env={"PLAYED_STORE": f"sqlite:///{store}"}) as server:
        yield server
        assert server.halt() is not None
        assert "Traceback" not in server.log()
    assert not store.exists()


def choose(page, channel):
    page.get_by_role("navigation").get_by_role("button", name=channel).click()


def test_every_channel_answers_and_shows_what_it_would_be_sent(page, playground):
    page.goto(playground.url)
    built_in = ("web", "slack", "telegram", "whatsapp", "crisp", "email", "http", "api")
    for channel in (*built_in, "pager", "beeper"):
        choose(page, channel)
        say(page, f"hi on {channel}")
        expect(page.get_by_role("log")).to_contain_text("Hello!")
        expect(page.locator(".turn", has_text=f"hi on {channel}")).to_contain_text(
            "1 step · $0.0045"
        )
        expect(page.locator(".sent", has_text=f"Sent to {channel}:")).to_contain_text("Hello!")


def test_a_refund_asked_on_one_channel_is_approved_on_another(page, playground):
    page.goto(playground.url)
    say(page, "Please refund order 1042")
    turn = page.locator(".turn", has_text="Please refund")
    expect(turn).to_contain_text("refund at slack:C0REFUNDS")
    choose(page, "slack")
    page.get_by_role("button", name="Approve").click()
    choose(page, "web")
    expect(page.get_by_role("log")).to_contain_text("Good news: order 1042 is refunded.")
    for words in ('refund({"order": "1042"', "approved by slack:U0MANAGER", "2 steps · $0.0090"):
        expect(turn).to_contain_text(words)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        assert serious_violations(page) == []


def test_a_sender_who_gets_no_reply_is_told_why(page, playground):
    page.goto(playground.url)
    choose(page, "whatsapp")
    page.get_by_role("textbox", name="Write and click as").fill("447700900999")
    say(page, "let me in")
    expect(page.locator(".turn").last).to_contain_text("The sender is not in allow_from.")


def test_it_is_on_loopback_and_refuses_other_sites(playground):
    sockets = psutil.Process(playground.popen.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

    def post(path, **headers):
        return requests.post(playground.url + path, "{}", headers=headers, timeout=10).status_code

    for path in ("/state", "/as/slack/poll"):
        assert post(path, Origin=playground.url) == 200
        assert post(path, Origin="https://other.example") == post(path) == 403
        assert post(path, Origin=playground.url, Host=f"other.example:{playground.port}") == 403


def test_a_port_in_use_is_explained(playground):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*PLAY, str(taken.getsockname()[1])]
        ended = subprocess.run(
            command, cwd=ROOT, env=playground.env, capture_output=True, text=True, timeout=60
        )
    assert (ended.returncode, "Choose another --port" in ended.stderr) == (1, True)
