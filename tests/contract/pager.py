"""A platform that chloe has never heard of, with a channel as a user would write it."""

import json
import secrets

import requests

import chloe
from chloe.channels import define_channel, try_parse_json
from chloe.channels.base import channel_function
from chloe.channels.webhook import same_secret
from chloe.testing import Delivery, FakePlatform, Shown

LONGEST = 500
STATUSES = {"throttle": 429, "error": 502, "refuse": 403}


@channel_function
def pager_channel(*, token, api, **options):
    def normalize(request):
        body = try_parse_json(request.body)
        sender = chloe.Sender(body["from"])
        return chloe.Event(id=body["id"], chat=body["from"], sender=sender, text=body["text"])

    def send(target, text):
        page = {"to": target, "text": text}
        return requests.post(api, json=page, headers={"X-Token": token}, timeout=5)

    return define_channel(
        "pager",
        verify=lambda request: same_secret(request.header("X-Token"), token),
        normalize=normalize,
        send=send,
        max_length=LONGEST,
        secrets=[token],
        **options,
    )


class FakePager(FakePlatform):
    make_channel = staticmethod(pager_channel)
    people = ("100", "200", "300")
    token = "the-pager-token"

    def __init__(self):
        super().__init__()
        self.url = self.serve(self.answer)

    def settings(self):
        return {"token": self.token, "api": self.url}

    def message(self, text, *, sender=None, chat=None, files=()):
        sender = sender or self.people[0]
        body = json.dumps({"id": secrets.token_hex(8), "from": sender, "text": text}).encode()
        address = f"{self.name}:{sender}"
        return Delivery(request=self.signed(body), address=address, person=address)

    def signed(self, body):
        headers = {"X-Token": self.token}
        return chloe.Request(method="POST", path=self.path, headers=headers, body=body)

    def answer(self, request):
        page = json.loads(request.body)
        if request.header("X-Token") != self.token or not 0 < len(page["text"]) <= LONGEST:
            return chloe.Response(400)
        if (fault := self.faults()) in STATUSES:
            return chloe.Response(STATUSES[fault])
        self.sent.append(Shown(address=f"{self.name}:{page['to']}", text=page["text"]))
        return None if fault else chloe.Response()
