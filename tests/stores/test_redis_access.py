"""URLs, passwords, TLS and permissions."""

import logging
import subprocess
import sys
import traceback
from urllib.parse import quote

import pytest

from semcache_integrations.errors import ConfigurationError, MissingExtraError, StoreError
from semcache_integrations.stores import open_store
from semcache_integrations.stores.redis.address import parse_address
from tests.redis_server import HOST, RedisServer, free_port, require_server
from tests.stores.contract import find, hashed, put

PASSWORD = "hunter2/@#?%"
QUOTED = quote(PASSWORD, safe="")


def everything_in(error):
    """All that an error reporter might print, suppressed causes included."""
    if error is None:
        return ""
    text = "".join(traceback.format_exception(error)) + repr(error)
    return text + everything_in(error.__cause__ or error.__context__)


@pytest.fixture
def server(tmp_path):
    require_server()
    with RedisServer(tmp_path, password=PASSWORD) as server:
        yield server


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://", "host"),
        ("redis://:hunter2@", "host"),
        ("redis://:hunter2", "port"),
        ("redis://:hunter2@localhost:99999", "port"),
        ("redis://:hunter2@local..host", "host"),
        ("redis://:hunter2@[::1", "host"),
        ("redis://me:hunter2/x@localhost", "port"),
        ("redis://me:1/hunter2@localhost", "database"),
        ("redis://me:1#hunter2@localhost", "#"),
        ("redis://me:1?hunter2@localhost", "options"),
        ("redis://:hunter2@localhost,", "host"),
        ("redis://localhost,localhost:0?sentinel=main", "port"),
        ("redis://localhost?sentinel_password=hunter2", "primary's name"),
        ("redis://localhost/zero", "database"),
        ("redis://localhost/1?db=2", "database"),
        ("redis://localhost?prefix=", "prefix"),
        ("redis://localhost?prefix={a}", "prefix"),
        ("redis://localhost?prefx=a", "options"),
        ("redis://localhost?socket_timeout=0", "timeouts"),
        ("redis://localhost?socket_connect_timeout=soon", "timeouts"),
        ("redis://localhost?ssl_cert_reqs=required", "rediss://"),
        ("rediss://localhost?ssl_ca_certs=missing.pem", "no file"),
        ("rediss://localhost?ssl_keyfile=.", "needs an ssl_certfile"),
    ],
)
def test_a_malformed_url_is_explained_without_quoting_it(url, cause):
    with pytest.raises(ConfigurationError) as raised:
        parse_address(url)
    assert cause in str(raised.value).partition("Write it as")[0]
    assert "hunter2" not in everything_in(raised.value)


def test_a_malformed_url_fails_at_construction():
    with pytest.raises(ConfigurationError, match="database"):
        open_store(f"redis://{HOST}:{free_port()}/zero")


def test_a_missing_client_names_the_extra(monkeypatch):
    for name in list(sys.modules):
        if name.startswith("semcache_integrations.stores.redis"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(MissingExtraError, match=r"\[redis\]"):
        open_store(f"redis://{HOST}:{free_port()}")


@pytest.mark.parametrize("form", ["redis://:{0}@{1}/2", "redis://{1}?db=2&password={0}"])
def test_a_password_opens_the_server_and_is_never_shown(server, caplog, form):
    caplog.set_level(logging.DEBUG)
    url = form.format(QUOTED, f"{HOST}:{server.port}")
    store = open_store(url)
    assert put(store, "q")
    assert list(server.admin.info("keyspace")) == ["db2"]
    server.kill()
    with pytest.raises(StoreError) as raised:
        find(store, "q")
    shown = repr(store) + repr(parse_address(url)) + everything_in(raised.value) + caplog.text
    assert "hunter2" not in shown


@pytest.mark.parametrize("credentials", ["", ":hunter2@", "nobody:hunter2@"])
def test_a_wrong_password_fails_at_construction(server, credentials):
    with pytest.raises(StoreError, match="Check the user and password") as raised:
        open_store(f"redis://{credentials}{HOST}:{server.port}")
    assert "hunter2" not in everything_in(raised.value)


def test_a_password_that_the_server_echoes_is_not_passed_on(tmp_path):
    require_server()
    with (
        RedisServer(tmp_path, "--rename-command", "AUTH", "") as server,
        pytest.raises(StoreError, match="unknown command") as raised,
    ):
        open_store(f"redis://:{QUOTED}@{HOST}:{server.port}")
    assert "hunter2" not in everything_in(raised.value)


def test_a_user_confined_to_the_prefix_needs_no_dangerous_command(server):
    rules = ["on", f">{PASSWORD}", "~semcache:*", "+@all", "-@dangerous"]
    server.admin.execute_command("ACL", "SETUSER", "app", *rules)
    url = f"redis://app:{QUOTED}@{HOST}:{server.port}"
    store = open_store(url)
    put(store, "q", "x")
    assert (store.invalidate(hashed("x")), store.clear()) == (1, 0)
    assert server.admin.acl_log() == []


def test_tls_checks_the_certificate_and_the_host_name(tmp_path):
    require_server()
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    subject = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(
        [*request.split(), *subject, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    with RedisServer(tmp_path, *tls, "--tls-ca-cert-file", certificate, password=PASSWORD):
        ours = f"socket_timeout=10&ssl_certfile={certificate}&ssl_keyfile={key}"
        trusting = f"{ours}&ssl_ca_certs={certificate}"
        store = open_store(f"rediss://:{QUOTED}@{HOST}:{port}?{trusting}")
        assert put(store, "q") == find(store, "q").id
        for host, options in [(HOST, ours), ("localhost", trusting)]:
            with pytest.raises(StoreError, match="certificate verify failed"):
                open_store(f"rediss://:{QUOTED}@{host}:{port}?{options}")

        locked = tmp_path / "locked.pem"
        lock = ["openssl", "pkey", "-aes128", "-passout", "pass:hunter2"]
        subprocess.run([*lock, "-in", key, "-out", locked], check=True)
        url = f"rediss://:{QUOTED}@{HOST}:{port}?{trusting}&ssl_keyfile={locked}"
        assert find(open_store(f"{url}&ssl_password=hunter2"), "q")
        for mistake in ("", "&ssl_password=hunter22", f"&ssl_password=hunter2&ssl_ca_certs={key}"):
            with pytest.raises(StoreError, match="ssl_ options") as raised:
                open_store(url + mistake)
            assert "hunter2" not in str(raised.value)
