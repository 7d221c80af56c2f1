"""How long each `chloe` command takes, as a new process, on a small store and on a large one."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

from chloe import Problem, codec
from chloe.store import failures
from chloe.store.change import Change, Queued

from . import harness
from .store import fill, old_message, waiting_reply

APP = """\
import chloe
from chloe.channels import http_channel

bot = chloe.Bot(chloe.Agent("echo", respond=str), channels=[http_channel(name="slack", token="t")])
"""


class Command(NamedTuple):
    name: str
    until: str = ""
    """For one that goes on running: the words to wait for. An address among them is fetched."""


WITHOUT_A_STORE = [
    Command("--help"),
    Command("demo", until="You said"),
    Command("demo --play", until=r"http://\S+"),
    Command("play app --port 0", until=r"http://\S+"),
]
ON_A_STORE = [
    Command("status app"),
    Command("trace app"),
    Command("trace app slack:C00000007"),
    Command(f"trace app {codec.digest('7')}"),
    Command("doctor app"),
    Command("health app"),
    Command("serve app --port 0", until="slack: "),
    Command("worker app", until="Working"),
]
RETRY = Command("retry app --all")


def milliseconds(command, folder, store):
    env = {**os.environ, "CHLOE_STORE": f"sqlite:///{store}", "no_proxy": "*"}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    line = [sys.executable, "-m", "chloe_adapters.cli", *command.name.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    began = time.perf_counter()
    with subprocess.Popen(line, cwd=folder, env=env, **pipes) as process:
        print("hello", file=process.stdin, flush=True)
        if command.until:
            found = next(filter(None, (re.search(command.until, x) for x in process.stdout)))[0]
            if found.startswith("http"):
                urllib.request.urlopen(found).close()
        elif not process.stdout.read() or process.wait():
            sys.exit(f"chloe {command.name} failed.")
        took = time.perf_counter() - began
        process.terminate()
    return 1000 * took


def refused_reply(number, now):
    [piece] = waiting_reply(number, now).items
    item = Queued._make(getattr(piece, name, 0) for name in Queued._fields)
    problem = Problem(reason="send_refused", message="is_archived", channel="slack")
    return Change(writes=[failures.add(item, piece.payload, problem, now, 86_400)])


def retry_all(folder, store):
    copy = Path(tempfile.mkdtemp(dir=folder)) / "copy.db"
    with shutil.copyfile(store, copy).open("rb") as file:
        os.fsync(file.fileno())  # Else the command's first commit would pay for the copy.
    took = milliseconds(RETRY, folder, copy)
    shutil.rmtree(copy.parent)
    return took


def main():
    parser = harness.arguments(__doc__, runs=5)
    parser.add_argument("--stored", type=int, default=1_000_000, help="default: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "app.py").write_text(APP)
        sizes = {"small": 100, "large": options.stored}
        for size, stored in sizes.items():
            for make, share in ((old_message, 1), (waiting_reply, 20), (refused_reply, 100)):
                fill(f"sqlite:///{folder / size}", make, stored // share)

        def measure(command):
            if command == RETRY:
                return {size: retry_all(folder, folder / size) for size in sizes}
            on = sizes if command in ON_A_STORE else ["small"]
            return {size: milliseconds(command, folder, folder / size) for size in on}

        commands = harness.chosen([*WITHOUT_A_STORE, *ON_A_STORE, RETRY], options.only)
        results = harness.medians(commands, options.runs, measure)
    columns = {f"{stored:,} messages": f"{{{size}:,.0f}} ms" for size, stored in sizes.items()}
    note = (
        f"On SQLite; medians of {options.runs} runs. For every 100 stored messages, five replies"
        " wait and one has failed. Servers are timed to their first page, reply or line."
    )
    harness.print_results(results, columns, note)


if __name__ == "__main__":
    main()
