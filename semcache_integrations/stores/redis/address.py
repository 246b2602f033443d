"""What a Redis URL says. No message quotes the URL: any part of a bad one may be a password."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ...errors import ConfigurationError

DEFAULT_PREFIX = "semcache"
DEFAULT_TIMEOUT = 0.5

_FILE_OPTIONS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
# The client's other options would add retries, or change how replies are read.
_CLIENT_OPTIONS = (
    "socket_timeout",
    "socket_connect_timeout",
    "db",
    "username",
    "password",
    "client_name",
    *_FILE_OPTIONS,
    "ssl_password",
    "ssl_cert_reqs",
    "ssl_check_hostname",
    "sentinel",
    "sentinel_username",
    "sentinel_password",
)


@dataclass(frozen=True, slots=True)
class Address:
    label: str
    """The URL without credentials, fit for messages."""
    prefix: str
    nodes: tuple[tuple[str, int], ...]
    """One server, some nodes of a cluster, or the sentinels."""
    database: int
    options: dict[str, Any] = field(repr=False)
    """For redis-py."""
    service: str | None
    """The name under which the sentinels know the primary."""
    sentinel_login: dict[str, str | None] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def key(self, name: str) -> str:
        # The hash tag keeps one cache in one slot, as a script over several keys needs.
        return f"{self.prefix}:{{{self.prefix}}}:{name}"

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


def parse_address(url: str) -> Address:
    try:
        parts = urlsplit(url.strip())
        hosts = parts.netloc.rpartition("@")[2]
        nodes = [_node(host) for host in hosts.split(",")]
    except ValueError:
        parts = None  # Raised below, so that this error, which quotes the URL, is not chained.
    if parts is None or parts.scheme not in ("redis", "rediss"):
        raise _malformed("its scheme, host or port is missing or can't be read")
    if parts.fragment:
        raise _malformed("it holds a '#'")

    options: dict[str, Any] = dict(parse_qsl(parts.query, keep_blank_values=True))
    prefix = options.pop("prefix", DEFAULT_PREFIX)
    if not re.fullmatch(r"[\w.:-]+", prefix, re.ASCII):
        raise _malformed("its prefix must be letters, digits and any of _ . : -")
    if not options.keys() <= set(_CLIENT_OPTIONS):
        raise _malformed(f"its options may only be prefix, {', '.join(_CLIENT_OPTIONS)}")
    if parts.scheme == "redis" and any(name.startswith("ssl_") for name in options):
        raise _malformed("its ssl_ options need the scheme rediss://")
    for name in _FILE_OPTIONS:
        if name in options and not Path(options[name]).exists():
            raise _malformed(f"its {name} names no file")
    if "ssl_certfile" in options:
        # Or OpenSSL would wait for someone to type the password of an encrypted key.
        options.setdefault("ssl_password", "")
    elif "ssl_keyfile" in options:
        raise _malformed("its ssl_keyfile needs an ssl_certfile")

    path = parts.path.strip("/")
    database = options.pop("db", path or "0")
    if not re.fullmatch(r"\d{1,9}", database, re.ASCII) or path not in ("", database):
        raise _malformed("its database must be one number")
    timeout = _seconds(options.get("socket_timeout", DEFAULT_TIMEOUT))
    options.update(
        socket_timeout=timeout,
        socket_connect_timeout=_seconds(options.get("socket_connect_timeout", timeout)),
    )
    if "ssl_check_hostname" in options:
        options["ssl_check_hostname"] = options["ssl_check_hostname"].lower() not in ("false", "0")

    for name, value in (("username", parts.username), ("password", parts.password)):
        if value:
            options[name] = unquote(value)
    options["ssl"] = parts.scheme == "rediss"
    secrets = tuple(value for name, value in options.items() if "password" in name and value)
    service = options.pop("sentinel", None)
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    if not service and (service == "" or any(login.values())):
        raise _malformed("it lacks the primary's name, as in ?sentinel=mymaster")

    label = f"{parts.scheme}://{hosts}/{database}"
    return Address(
        label=label if prefix == DEFAULT_PREFIX else f"{label}?prefix={prefix}",
        prefix=prefix,
        nodes=tuple((host, port or (26379 if service else 6379)) for host, port in nodes),
        database=int(database),
        options=options,
        service=service,
        sentinel_login=login,
        secrets=secrets,
    )


def _node(text: str) -> tuple[str, int | None]:
    parts = urlsplit(f"//{text}")
    if not (parts.hostname and parts.hostname.encode("idna")) or parts.port == 0:
        raise ValueError
    return unquote(parts.hostname), parts.port


def _seconds(value: str | float) -> float:
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise _malformed("its timeouts must be seconds, above 0 and at most 3600")
    return seconds


def _malformed(cause: str) -> ConfigurationError:
    return ConfigurationError(
        f"The Redis URL is not valid: {cause}. Write it as "
        "redis://[user:password@]host[:port][,host[:port]][/db][?prefix=name], or with rediss:// "
        "for TLS, and percent-encode any of / ? # [ ] % in the password."
    )
