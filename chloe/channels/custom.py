"""A channel of your own, from three functions."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Unpack

import requests
from attrs import evolve

from .. import codec, outbound
from ..config import require_hook
from ..errors import Refused, Unavailable
from ..events import Event, Parcel, Piece, Reply, Sent
from ..text.pieces import in_pieces
from ..web import Request, Response
from .base import Channel, channel_function
from .options import ChannelOptions

if TYPE_CHECKING:
    from ..runtime.host import Host

Normalize = Callable[[Request], Event | Iterable[Event] | Response | None]


@channel_function
def define_channel(
    called: str = "custom",
    /,
    *,
    verify: Callable[[Request], object],
    normalize: Normalize,
    send: Callable[[str, str], object],
    max_length: int = 4000,
    secrets: Collection[str] = (),
    **options: Unpack[ChannelOptions],
) -> "CustomChannel":
    """A webhook channel with every guarantee of the built-in ones.

    Args:
        verify: Says whether a request is the platform's. Anything else gets 401.
        normalize: Returns the request's events, `None` if it is malformed, or a `Response` to a
            handshake. With no `allow_from`, every sender that it names is answered. To have the
            platform retry, it raises `Unavailable`.
        send: Posts one piece of Markdown to a target: `<chat>`, or `<chat>:<thread>`. It raises
            `TryAgain` or `Refused`, or lets requests' errors pass, which are read the same way.
        max_length: The longest piece, in UTF-16 units.
        secrets: Credentials to strike from logs and reports.
    """
    if not all(map(callable, (verify, normalize, send))):
        raise TypeError("verify, normalize and send must be functions.")
    require_hook("verify", verify, "request")
    require_hook("normalize", normalize, "request")
    require_hook("send", send, "target", "text")
    if isinstance(secrets, str):
        raise TypeError("secrets takes a list of strings.")
    in_pieces("", max_length)  # Refuses a length that nothing would fit.
    channel = CustomChannel({"name": called}, options)
    channel.verify, channel.normalize, channel.post_piece = verify, normalize, send
    channel.max_length, channel.secrets = max_length, tuple(secrets)
    return channel


class CustomChannel(Channel):
    verify: Callable[[Request], object]
    normalize: Normalize
    post_piece: Callable[[str, str], object]
    max_length: int

    def attach(self, host: "Host") -> None:
        unsaid = "allow_from" not in self.options and "tools" not in self.options
        if unsaid and (host.agent.tools or host.agent.jobs):
            raise ValueError(
                f"Everybody on {self.name!r} would get the agent's tools and jobs. Pass "
                "allow_from=, or tools=[…] if the platform admits only people you trust."
            )
        super().attach(host)

    def handle(self, request: Request) -> Response:
        if not self.host.call("verify", self.verify, None, request):
            return self.host.reject("bad_signature")
        try:
            found = self.normalize(request)
            if isinstance(found, Response):
                return found
            events = [found] if isinstance(found, Event) else list(found or ())
        except Unavailable:
            raise
        except Exception as error:
            return self.host.reject("malformed_body", f"normalize raised {type(error).__name__}")
        if not all(isinstance(event, Event) for event in events):
            raise TypeError("normalize must return chloe.Event values.")
        if found is None:
            return self.host.reject("malformed_body", "normalize found no event in it")
        if flaw := next(filter(None, map(_flaw, events)), None):
            return self.host.reject("malformed_body", flaw)
        vouched = "allow_from" not in self.options
        self.host.accept([evolve(event, member=event.member or vouched) for event in events])
        return Response()

    def render(self, reply: Reply) -> Sequence[Piece]:
        return [{"text": text} for text in in_pieces(reply.text, self.max_length)]

    def send(self, parcel: Parcel) -> Sent:
        try:
            result = self.post_piece(parcel.target, parcel.piece["text"])
        except requests.RequestException as error:
            if error.response is None:
                raise
            result = error.response
        if isinstance(result, requests.Response) and not result.ok:
            outbound.Answer(result.status_code, result.headers, b"").raise_if_temporary(self.name)
            raise Refused(f"{self.name} answered HTTP {result.status_code}")
        return Sent(str(result) if isinstance(result, str | int) else None)


def _flaw(event: Event) -> str | None:
    """A payload's values arrive in an event unchecked."""
    try:
        codec.load(codec.dump(event), Event)
    except (TypeError, ValueError) as error:
        return f"the event cannot be stored: {error}"
    return None
