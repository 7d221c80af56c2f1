"""python-telegram-bot: an existing `Application` stays the only receiver, and gains one handler.

Its `Updater` confirms an update once `update_queue.put` has returned, which is before any handler
runs. So the updater is given an inlet whose `put` returns only when chloe's updates are stored.
"""

import asyncio
from contextlib import suppress
from typing import Any, TypeAlias, cast

from chloe.channels.telegram import TelegramChannel
from chloe.config import needs_extra
from chloe.errors import Unavailable

with needs_extra("telegram"):
    from telegram import Update
    from telegram.ext import Application, TypeHandler, Updater

_Application: TypeAlias = Application[Any, Any, Any, Any, Any, Any]
_LONGEST_PAUSE = 10.0


def attach(channel: TelegramChannel, application: _Application, group: int = 0) -> None:
    """Gives the agent the updates that the handlers already in `group` pass over.

    Each is stored before Telegram is told that it arrived. Its turn runs off the event loop.
    """
    if not isinstance(channel, TelegramChannel) or not isinstance(application, Application):
        raise TypeError("attach takes what telegram_channel() returned, then your Application.")
    if channel.mode != "external":
        raise ValueError(
            'Pass mode="external" to telegram_channel(), so that chloe neither polls nor '
            "registers a webhook beside your Application."
        )
    updater = application.updater
    if updater and updater.running:
        raise ValueError("Call attach before the Application starts to receive updates.")

    async def store(update: Update, context: Any) -> None:
        pause = 0.1
        while True:
            try:
                return await asyncio.to_thread(channel.feed, [update.to_dict()])
            except Unavailable:
                if not (application.running or (updater and updater.running)):
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    handler = TypeHandler(Update, store, block=True)  # Whatever the app's `Defaults` say.
    application.add_handler(handler, group)
    if updater:
        inlet = _Inlet(application, updater, handler, group)
        updater.update_queue = cast("asyncio.Queue[object]", inlet)


class _Inlet:
    """Queues the app's own updates as before, and handles chloe's on the spot."""

    def __init__(self, app: _Application, updater: Updater, handler: object, group: int) -> None:
        self._app, self._updater, self._handler, self._group = app, updater, handler, group
        self._in_order = asyncio.Lock()

    async def put(self, update: Update) -> None:
        app = self._app
        async with self._in_order:
            if app.concurrent_updates == 1:
                await app.update_queue.join()  # An earlier update can change who takes this one.
            if self._is_for_chloe(update):
                # Through every group, as one of them may be a gate that stops the update.
                await app.update_processor.process_update(update, app.process_update(update))
            else:
                await app.update_queue.put(update)
            # The updater counts whole batches, so one that is stopped midway would come again.
            self._updater._last_update_id = update.update_id + 1

    def _is_for_chloe(self, update: Update) -> bool:
        with suppress(Exception):  # A filter that raises would end the polling here.
            for handler in self._app.handlers[self._group]:
                taken = handler.check_update(update)
                if taken is not None and taken is not False:
                    return handler is self._handler
        return False
