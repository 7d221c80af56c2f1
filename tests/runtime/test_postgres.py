"""What is particular to PostgreSQL."""

import re
import time
from contextlib import closing

import psycopg
import pytest

import chloe
from chloe.store.change import Change, Item
from chloe.testing import eventually
from tests.runtime.plain import ECHO
from tests.support.servers import PgBouncer, Postgres

pytestmark = pytest.mark.servers


@pytest.fixture
def store_url(postgres):
    return postgres.fresh_database()


def ask(url, sql):
    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchall()


def test_its_tables_stand_apart_from_the_apps(live, plain, postgres, store_url):
    postgres.execute("CREATE TABLE items (name text)", store_url)
    plain.say(live(ECHO, plain.channel(), inline=True), "hi")
    assert plain.texts == ["re hi"]
    assert ask(store_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [
        ("items",)
    ]


def test_256_running_turns_need_only_a_few_connections(live, plain, gate, store_url):
    bot = live(chloe.Agent("a", respond=lambda turn: gate() or "done"), plain.channel())
    for number in range(256):
        plain.say(bot, "hi", f"c{number}")
    eventually(lambda: len(gate.arrivals) == 256)
    gate.open()
    eventually(lambda: len(plain.sent) == 256)
    mine = "application_name = 'chloe' AND datname = current_database()"
    assert 1 <= ask(store_url, f"SELECT count(*) FROM pg_stat_activity WHERE {mine}")[0][0] <= 4


def test_a_claim_skips_a_lane_that_another_process_has_locked(store_url):
    with closing(chloe.open_store(store_url)) as store, psycopg.connect(store_url) as other:
        store.commit(Change(items=[Item("turn:x:a", "k"), Item("turn:x:b", "k")]))
        other.execute("SELECT 1 FROM chloe.lanes WHERE name = 'turn:x:a' FOR UPDATE")
        assert [lease.item.lane for lease in store.claim({"turn:x": 2})] == ["turn:x:b"]


def test_a_machine_whose_clock_is_ahead_steals_no_lease(store_url, monkeypatch):
    with closing(chloe.open_store(store_url)) as store:
        store.commit(Change(items=[Item("turn:x:a", "k")]))
        assert len(store.claim({"turn:x": 1})) == 1
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 3600)
    with closing(chloe.open_store(store_url)) as skewed:
        assert skewed.claim({"turn:x": 1}) == []


def test_commits_are_synced_even_where_the_database_says_otherwise(store_url):
    url = f"{store_url}?options=-csynchronous_commit%3Doff"
    with closing(chloe.open_store(url)) as store, store.database.transaction() as tx:
        assert tx.run("SHOW synchronous_commit") == [("on",)]


def test_it_works_behind_pgbouncer_in_transaction_mode(postgres, plain):
    if not PgBouncer.available():
        pytest.skip("PgBouncer is not installed")
    with PgBouncer(postgres) as bouncer:
        url = bouncer.fresh_database()
        first, second = (chloe.Bot(ECHO, channels=[plain.channel()], store=url) for _ in range(2))
        with first, second:
            for number in range(40):
                assert plain.say((first, second)[number % 2], str(number)) == 200
            eventually(lambda: plain.texts == [f"re {number}" for number in range(40)])


def test_an_outage_gives_503_and_a_running_turn_is_not_done_again(postgres, plain, gate):
    agent = chloe.Agent("a", respond=lambda turn: gate(turn.text) or f"re {turn.text}")
    with (
        Postgres(durable=False) as server,
        chloe.Bot(agent, channels=[plain.channel()], store=server.url, lease=1) as bot,
    ):
        plain.say(bot, "1")
        eventually(lambda: gate.arrivals)
        server.crash()
        gate.open()
        request = plain.request("2")
        assert [bot.handle_request(request).status for _ in range(2)] == [503, 503]
        server.start()
        eventually(lambda: bot.handle_request(request).status == 200)
        eventually(lambda: plain.texts == ["re 1", "re 2"])
        assert gate.arrivals == ["1", "2"]


def test_a_plan_made_for_empty_tables_reads_no_table_whole(live, plain, postgres, store_url):
    agent = chloe.Agent("a", respond=lambda turn: str(len(turn.history)))
    channel = plain.channel(limits={"per_person": {"dollars": 1}})
    bot, plans = live(agent, channel, inline=True), []
    store, host = bot.runtime.store, channel.host
    store.migrate()
    postgres.execute("VACUUM ANALYZE", store_url)
    read = store.read

    def explained(sql, *values):
        if "expires <=" not in sql:  # Pruning is what those indexes are for.
            plans.extend(line for (line,) in read(f"EXPLAIN {sql}", *values))
        return read(sql, *values)

    store.read = explained
    bot.pause("plain:c")
    bot.resume("plain:c")
    for text in ("one", "two"):
        plain.say(bot, text)
    assert (plain.texts, len(bot.history("plain:c"))) == (["0", "2"], 4)
    assert (host.recall_all("any", about="c"), bot.status().spend) == ([], {})
    assert any("chloe_history_address" in line for line in plans)
    assert [x for x in plans if re.search("(facts|history|usage)_expires", x)] == []
