"""What is known not to shape an answer, in the frameworks and in the providers' clients.

Anything that this file doesn't know counts, so an omission here costs hits and nothing else.
"""

import re
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

Attributes = dict[str, Any]

_INCIDENTAL = re.compile(
    r"""(\w*_)?timeout(_overridden|_s|_secs|_seconds|_ms)? | (max_|num_)?retries
    | retry(_options|_config|_policy|_delay)? | on_retry | max_concurrent_requests
    | max_pool_connections | tcp_keepalive | keep_alive | http_socket_options | reuse_client
    | disable_streaming | stream_usage | include_usage | user_agent(_extra)?
    | callbacks | callback_manager | rate_limiter | \w*semcache\w*""",
    re.VERBOSE,
)
_TRACING = re.compile(
    r"""traceparent | tracestate | baggage | b3 | (x-)?(b3|datadog|stainless|langsmith|sentry)-.+
    | ([a-z]+-)*(request|correlation|trace|span)-id | x-cloud-trace-context | idempotency-key
    | user-agent | x-goog-api-client | accept-encoding | connection""",
    re.VERBOSE | re.IGNORECASE,
)
_TOKENS = re.compile(r"\w*(token|key|credentials?)_provider|use_azure_ad")
# An app's class may give one of these names another meaning.
_OF_FRAMEWORKS = frozenset({"verbose", "_verbose", "_use_async", "_azure_ad_token"})
_OF_LANGCHAIN_MODELS = frozenset({
    "cache", "tags", "metadata", "profile", "custom_get_token_ids", "require_finish_signal",
    "include_response_headers", "validate_model_on_init", "_client_cleanup", "default_metadata",
    "_langsmith_gateway_headers",
})  # fmt: skip
_FRAMEWORKS = ("langchain", "llama_index.")
_FAKES = re.compile(r"(langchain_\w+|llama_index\.core)\..*(fake|mock)")
_OF_FAKES = frozenset({"i", "last_chat_messages", "last_called_chat_function", "tool_calls"})
_LIBRARIES = re.compile(
    r"(langchain\w*|langgraph|llama_index|pydantic|openai|anthropic|google|httpx\d?)(\.|$)"
)
_MACHINERY = re.compile(
    r"(_?asyncio|threading|concurrent|logging|ssl|httpcore\d?|urllib3|opentelemetry|tenacity"
    r"|httpx_aiohttp|google\.(auth|oauth2)|azure\.identity|semcache_integrations)\.|_thread\.(?!_local)"
)
_STAINLESS_STATE = frozenset({
    "_version", "_platform", "_idempotency_header", "_default_stream_cls", "_token_cache",
    "_lazy_tracer", "_otel", "_open_telemetry", "_middleware_chain", "_ambient_authorizations",
    "_strict_response_validation", "_base_url_was_default", "_unchosen_base_url",
})  # fmt: skip
_HTTPX_ATTRIBUTES = frozenset({
    "_base_url", "_auth", "_params", "_headers", "_cookies", "_timeout", "follow_redirects",
    "max_redirects", "_event_hooks", "_trust_env", "_default_encoding", "_state", "_transport",
    "_mounts",
})  # fmt: skip
_HTTPX_HEADERS = frozenset({b"accept", b"accept-encoding", b"connection", b"user-agent"})
# Cookies by which a load balancer keeps a client on one server.
_STICKY = ("__cf", "_cf", "AWSALB", "ARRAffinity")

LAZY: tuple[tuple[str, object, str], ...] = (
    ("_client", None, "_get_client"),
    ("_aclient", None, "_get_aclient"),
    ("_client", None, "client"),
    ("_async_client", None, "async_client"),
    ("context_window", -1, "get_context_window"),
)
"""What LlamaIndex's LLMs fill in on first use: the attribute, its value till then, and by what."""


def essential(values: Mapping[Any, Any], unread: Container[str] = ()) -> Attributes:
    """Leave out the settings that only say how a call is made, retried or traced."""
    kept, has_tokens = {}, False
    for name, value in list(values.items()):
        if value is None or name in unread:
            continue
        role = _role(name)
        if role is None:
            kept[name] = value
        elif role == "tokens" or (role == "key" and callable(value)):
            has_tokens = has_tokens or bool(value)
        elif role == "key" or (role == "switch" and type(value) is not bool):
            kept[name] = value
    if has_tokens:
        # Clients keep the provider's latest token here.
        kept.pop("api_key", None)
    return kept


@lru_cache(maxsize=4096)
def _role(name: str) -> Literal["incidental", "switch", "tokens", "key"] | None:
    name = name.lower().lstrip("_")
    if _TOKENS.fullmatch(name):
        return "tokens"
    if name.endswith("api_key"):
        return "key"
    if name in ("stream", "streaming"):
        return "switch"
    return "incidental" if _INCIDENTAL.fullmatch(name) else None


@lru_cache(maxsize=1024)
def is_tracing(header: str) -> bool:
    return bool(_TRACING.fullmatch(header))


@lru_cache(maxsize=1024)
def is_library(named: Any) -> bool:
    """A library's class or function goes by its name alone, so an upgrade keeps the entries."""
    # An app's module may be called langchain_app, and its lambdas all have one name.
    module = "" if "<" in getattr(named, "__qualname__", "") else named.__module__ or ""
    return bool(_LIBRARIES.match(module)) or module.partition(".")[0] in sys.stdlib_module_names


def is_machinery(kind: type) -> bool:
    return bool(_MACHINERY.match(f"{kind.__module__}.{kind.__name__}"))


def framework_view(
    kind: type, own: Iterable[type]
) -> tuple[frozenset[str], Callable[[Attributes], Attributes]]:
    """Return the attributes that a framework gave this class for its own ends, and a last touch."""
    libraries = [base for base in kind.__mro__ if base.__module__.startswith(_FRAMEWORKS)]
    is_fake = any(_FAKES.match(base.__module__) for base in libraries)
    names = _OF_FRAMEWORKS | _OF_FAKES if is_fake else _OF_FRAMEWORKS
    if any(base.__name__ == "BaseLanguageModel" for base in libraries):
        names |= _OF_LANGCHAIN_MODELS
    if own:
        declared = {name for base in libraries for name in _annotated(base)}
        names = names.intersection(declared).difference(*map(_annotated, own))
    return names if libraries else frozenset(), _unsigned if is_fake else lambda held: held


def _annotated(kind: type) -> Iterable[str]:
    return getattr(kind, "__annotations__", ())


def _unsigned(held: Attributes) -> Attributes:
    """LangChain writes into the replies that a fake keeps ready."""
    if isinstance(replies := held.get("responses"), list):
        blank = dict.fromkeys(("id", "name", "response_metadata"))
        held["responses"] = [vars(r) | blank if hasattr(r, "content") else r for r in replies]
    return held


@lru_cache(maxsize=1024)
def client_view(kind: type) -> Callable[[Any], object] | None:
    """Return what reads a known client: where its calls go, as whom, and with what added."""
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0].rstrip("2")
        if view := _VIEWS.get((package, base.__name__)):
            return view
        # The clients of OpenAI, Anthropic, Groq and many more come from one generator.
        if base.__module__ == f"{package}._base_client" and base.__name__ == "BaseClient":
            return _stainless
        if base.__module__ == f"{package}._resource":
            return lambda resource: resource._client
    return None


def _stainless(client: Any) -> Attributes:
    held = {
        name: value
        for name, value in list(vars(client).items())
        # Public attributes that aren't text are its resources, which it builds on first use.
        if value and name not in _STAINLESS_STATE and (name[0] == "_" or type(value) is str)
    }
    return essential(held) | {"_client": None} | _httpx(client._client)


def _httpx(client: Any) -> Attributes:
    headers = [(key, value) for _, key, value in client._headers._list if key not in _HTTPX_HEADERS]
    jar = client._cookies.jar
    cookies = jar._cookies and {c.name: c.value for c in jar if not c.name.startswith(_STICKY)}
    hooks = {when: each for when, each in client._event_hooks.items() if each}
    kind = type(client)
    return {
        # What a subclass adds.
        **{name: getattr(client, name) for name in sorted(vars(client).keys() - _HTTPX_ATTRIBUTES)},
        "class": None if is_library(kind.send) and is_library(kind.build_request) else kind,
        "headers": {k.decode("latin-1"): v.decode("latin-1") for k, v in headers} or None,
        "params": client._params._dict or None,
        "cookies": cookies or None,
        "auth": client._auth,
        "event_hooks": hooks or None,
        "transport": _transport(client._transport),
        "mounts": {key.pattern: t for key, t in client._mounts.items() if _transport(t)} or None,
    }


def _transport(transport: Any) -> object:
    """httpx's own has only its socket to tell. Any other may do anything to a request."""
    kind: type = type(transport)
    is_plain = kind.__name__.endswith("HTTPTransport") and is_library(kind)
    return getattr(transport._pool, "_uds", None) if is_plain else transport


def _google(client: Any) -> Attributes:
    api = client._api_client
    return {
        **{name: getattr(api, name) for name in ("vertexai", "project", "location", "api_key")},
        "http_options": essential(vars(api._http_options)),
    }


def _boto(client: Any) -> Attributes:
    signer = client._request_signer
    # Reading a property of credentials that refresh themselves would go to the network.
    credentials = getattr(signer._credentials, "__dict__", {})
    return {
        "endpoint": client.meta.endpoint_url,
        "region": client.meta.region_name,
        "access_key": None if credentials.get("token") else credentials.get("access_key"),
        "bearer": signer._auth_token if isinstance(signer._auth_token, tuple) else None,
    }


_VIEWS: dict[tuple[str, str], Callable[[Any], object]] = {
    ("pydantic", "_SecretBase"): lambda secret: secret.get_secret_value(),
    ("httpx", "URL"): str,
    ("httpx", "BaseClient"): lambda client: _httpx(client) | {"url": str(client.base_url) or None},
    ("ollama", "BaseClient"): lambda client: client._client,
    ("google", "Client"): lambda c: _google(c) if hasattr(c, "_api_client") else vars(c),
    ("botocore", "BaseClient"): _boto,
    ("botocore", "Config"): lambda config: essential(config._user_provided_options),
    # Local models, whose buffers change with each call.
    ("llama_cpp", "Llama"): lambda model: (model.model_path, model.lora_path),
    ("transformers", "PreTrainedTokenizerBase"): lambda t: (t.name_or_path, t.chat_template),
    ("transformers", "Pipeline"): lambda p: (p.task, p.model, p.tokenizer, p._forward_params),
}
