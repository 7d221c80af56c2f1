"""The tests that every channel passes, as a pytest class to subclass."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from ..fake import FakePlatform
from .content import ContentTests
from .delivery import DeliveryTests
from .people import PeopleTests

_ABILITIES = ("posts", "faults", "files", "strangers")


class ChannelContract(DeliveryTests, PeopleTests, ContentTests):
    """Subclass it as `Test…`, and set `platform`. Tests of what it `lacks` are not collected."""

    platform: ClassVar[type[FakePlatform]]
    options: ClassVar[Mapping[str, Any]] = {}
    """Keywords for the channel in every test."""
    lacks: ClassVar[Collection[str]] = ()
    """Any of `posts`, `faults`, `files` and `strangers`."""
    wrong_credentials: ClassVar[Mapping[str, Any]] = {}
    """Keywords with which `diagnose()` must fail, if the channel can check its credentials."""

    def __init_subclass__(cls) -> None:
        if unknown := sorted(set(cls.lacks) - set(_ABILITIES)):
            raise ValueError(f"lacks names {unknown}. List any of {list(_ABILITIES)}.")
        lacks = {*cls.lacks, *([] if cls.wrong_credentials else ["checks"])}
        for name in dir(cls):
            if getattr(getattr(cls, name, None), "needs", None) in lacks:
                setattr(cls, name, None)
