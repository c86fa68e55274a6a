import subprocess
import time

import pytest

from django_snowflake.core.grant import HORIZON_MS, Pools, Request
from django_snowflake.exceptions import ConfigurationError, DamagedRecord, StoreUnavailable
from django_snowflake.ids.layout import PRESETS
from django_snowflake.stores.client import StoreClient
from harness import redis_groups
from harness.servers import HOST, PASSWORD, Redis, free_port, program, wait_for
from tests.simulation import FakeClock, Process, SimulatedStore

LAYOUT = PRESETS["default"]


@pytest.fixture
def server():
    with Redis(password=PASSWORD) as server:
        yield server


def grant(url, seconds=60):
    now_ms = int(time.time() * 1000)
    size = seconds * 1000 * LAYOUT.per_tick
    request = Request(LAYOUT.position_at(now_ms), size, now_ms, 0)
    return StoreClient(url, 5).reserve(Pools(LAYOUT, range(8)), request)


def generator(url, clock=time, timeout=5, **options):
    return Process(clock=clock, ledger=lambda _: StoreClient(url, timeout), **options)


def test_no_grant_passes_the_horizon(server):
    granted = grant(server.url)
    assert granted.end == LAYOUT.position_at(granted.store_ms + HORIZON_MS)


@pytest.mark.parametrize("loss", ["flush", "restart", "eviction", "old snapshot"])
def test_forgetting_repeats_nothing(server, loss):
    grant(server.url)
    if loss == "old snapshot":
        server.call("SAVE")
    time.sleep(0.05)
    before = grant(server.url)
    if loss == "flush":
        server.call("FLUSHALL")
    elif loss == "eviction":
        redis_groups.evict_everything(server)
    else:
        server.restart()
    assert server.call("EXISTS", "django_snowflake") == (loss == "old snapshot")
    assert grant(server.url).start >= before.end


def test_failover_to_a_lagging_replica():
    with redis_groups.replicated() as group:
        grant(group.url)
        group.cut_off_replica()
        time.sleep(0.05)
        before = grant(group.url)
        group.fail_over()
        assert group.replica.call("HEXISTS", "django_snowflake", "mark.0.0")
        assert wait_for(lambda: grant(group.url), "a grant").start >= before.end


def test_a_first_start_runs_at_most_the_horizon_ahead(server):
    ids = generator(server.url).next_ids(100_000)
    assert ids == sorted(set(ids))
    assert 15_000 < LAYOUT.unix_ms_of(ids[-1]) - time.time() * 1000 <= HORIZON_MS


def test_a_wild_caller_follows_the_servers_time(server):
    class WildClock(FakeClock):
        sleep = staticmethod(time.sleep)

    value = generator(server.url, clock=WildClock(time.time() * 1000 + 10**10)).next_id()
    assert LAYOUT.unix_ms_of(value) <= time.time() * 1000 + HORIZON_MS


def test_a_server_stuck_at_its_horizon_counts_as_down(server):
    """As when its clock has stepped back behind its fence."""
    grant(server.url)
    server.call("HSET", "django_snowflake", "fence", int(time.time() * 1000) + 3_600_000)
    with pytest.raises(StoreUnavailable, match="its clock has stepped back"):
        generator(server.url, timeout=1).next_id()
    spare = {"fallback": SimulatedStore(), "fallback_pool": range(960, 1024)}
    assert generator(server.url, timeout=1, **spare).draw().worker_id == 960


def test_cluster():
    with redis_groups.cluster() as url:
        for prefix in "abcdef":  # They hash to different nodes.
            first = grant(f"{url}?prefix={prefix}")
            assert grant(f"{url}?prefix={prefix}").start >= first.end


def test_tls(tmp_path):
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    options = f"--tls-port {port} --tls-cert-file {certificate} --tls-key-file {key}"
    with Redis(*options.split(), "--tls-auth-clients", "no", password=PASSWORD):
        url = f"rediss://:{PASSWORD}@{HOST}:{port}"
        assert grant(f"{url}?ssl_ca_certs={certificate}").worker_id == 0
        with pytest.raises(StoreUnavailable, match="certificate"):
            grant(url)


def test_all_state_is_one_prefixed_hash(server):
    grant(f"{server.url}?prefix=shop:")
    assert server.call("KEYS", "*") == ["shop:django_snowflake"]


def test_refuses_a_server_that_hides_info(server):
    server.call("ACL", "SETUSER", "default", "-info")
    with pytest.raises(ConfigurationError, match="Allow INFO"):
        grant(server.url)


def test_a_damaged_fence(server):
    grant(server.url)
    server.call("HDEL", "django_snowflake", "fence")
    with pytest.raises(DamagedRecord, match="fence"):
        grant(server.url)


def test_a_wrong_password_is_not_repeated(server):
    with pytest.raises(StoreUnavailable) as caught:
        grant(server.url.replace(PASSWORD, "not-the-password"))
    assert "not-the-password" not in str(caught.value)
    assert caught.value.__context__ is None
