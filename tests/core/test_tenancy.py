"""Who is asking, under any name, and what happens when the scope is lost."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI, Header
from fastapi.testclient import TestClient

from semcache_integrations import ConfigurationError, RequestClass, Rule
from semcache_integrations.scope import scope_in
from tests.core.asking import QUESTION, Model, never

TENANT_NAMES = ["tenant_id", "tenantId", "X-Tenant-ID", "org_id", "organization", "workspace_id"]


@pytest.mark.parametrize("name", TENANT_NAMES)
def test_any_name_for_the_tenant_is_shared_paused_and_erased_as_the_tenant(cache, name):
    model = Model()

    def ask(**scope):
        with cache.scope(**scope):
            return cache.get_or_compute(QUESTION, model)

    assert ask(**{name: "acme"}) == ask(tenant="acme") != ask(**{name: "globex"})
    cache.pause(tenant="acme")
    assert ask(**{name: "acme"}) == "Answer 3."
    assert cache.invalidate(scope={"tenant": "acme"}) == 1
    assert cache.invalidate(scope={name: "globex"}) == 1


def test_workspaces_of_one_name_in_two_organisations_keep_apart(cache):
    model = Model()
    for org, workspace in [("a", "main"), ("b", "main"), ("a", "test")]:
        with cache.scope(org_id=org), cache.scope(workspace_id=workspace):
            cache.get_or_compute(QUESTION, model)
    assert model.calls == 3
    assert cache.invalidate(scope={"workspaceId": "test"}) == 1
    assert cache.invalidate(scope={"tenant": "a"}) == 1


def test_rules_and_classes_still_find_the_names_that_the_app_uses(make_cache):
    cache = make_cache(
        rules=[Rule("staff", lambda request: request.scope.get("user_id") == "1")],
        classes=[RequestClass("trial", scope={"workspace": "trial"}, cache=False)],
    )
    for scope in ({"user_id": 1}, {"workspace": "trial"}):
        with cache.scope(**scope):
            cache.get_or_compute(QUESTION, Model())
    assert cache.stats().bypasses == {"staff": 1, "uncached_class": 1}


@dataclass(slots=True)
class Context:
    user: object
    locale: str = "en"


@pytest.mark.parametrize(
    ("source", "scope"),
    [
        ({"tenantId": 7, "thread_id": "t", "route": "faq"}, {"tenant": "7", "route": "faq"}),
        ({"user": "Ann", "user_id": 3}, {"user": "Ann", "user_id": "3"}),
        (Context(SimpleNamespace(id=3, org_id="a")), {"user": "3", "organisation": "a"}),
        (Context({"userId": 3}), {"user": "3"}),
        (Context(None), {}),
    ],
)
def test_the_scope_is_read_from_mappings_and_objects(source, scope):
    assert scope_in(source) == scope


def test_a_user_with_no_id_is_refused():
    with pytest.raises(ConfigurationError, match="Pass its id"):
        scope_in(Context(object()))


def test_a_scope_that_a_def_dependency_loses_shares_nothing(cache, caplog):
    app = FastAPI()

    def tenant(x_tenant: Annotated[str, Header()]):
        with cache.scope(tenant=x_tenant):
            yield x_tenant

    @app.get("/")
    def ask(name: Annotated[str, Depends(tenant)]):
        return cache.get_or_compute(QUESTION, lambda: name)

    client = TestClient(app)
    assert [client.get("/", headers={"x-tenant": name}).json() for name in "ab"] == ["a", "b"]
    assert cache.stats().bypasses == {"no_tenant": 2}
    assert "async def" in caplog.text


@pytest.mark.parametrize("name", ["tenant", "user_id"])
def test_a_thread_pool_and_a_late_stream_share_nothing(cache, name):
    model = Model()
    with cache.scope(**{name: "a"}), ThreadPoolExecutor(1) as pool:
        pool.submit(cache.get_or_compute, QUESTION, model).result()
        stream = (cache.get_or_compute(QUESTION, model) for _ in range(2))
    assert list(stream) == ["Answer 2.", "Answer 3."]


def test_other_processes_learn_that_the_store_has_tenants(make_cache, tmp_path):
    first, other = make_cache(tmp_path / "a.db"), make_cache(tmp_path / "a.db")
    first.get_or_compute(QUESTION, lambda: "Shared.")
    with first.scope(tenant="acme"):
        first.get_or_compute(QUESTION, Model())
    assert other.get_or_compute(QUESTION, lambda: "Fresh.") == "Fresh."
    assert other.stats().paused == ()
    opted_out = make_cache(tmp_path / "a.db", require_tenant=False)
    assert opted_out.get_or_compute(QUESTION, never) == "Shared."


def test_a_scope_that_names_nobody_requires_nobody(cache):
    with cache.scope(route="faq", tenant=None):
        pass
    cache.get_or_compute(QUESTION, Model())
    assert cache.get_or_compute(QUESTION, never) == "Answer 1."


@pytest.mark.parametrize(("kept", "lost"), [("tenant", "user_id"), ("user", "org_id")])
def test_a_scope_that_is_lost_in_part_shares_nothing(cache, kept, lost):
    app = FastAPI()

    async def outer():
        with cache.scope(**{kept: "same"}):
            yield

    def inner(x_id: Annotated[str, Header()], _: Annotated[None, Depends(outer)]):
        with cache.scope(**{lost: x_id}):
            yield x_id

    @app.get("/")
    def ask(name: Annotated[str, Depends(inner)]):
        return cache.get_or_compute(QUESTION, lambda: name)

    client = TestClient(app)
    assert [client.get("/", headers={"x-id": name}).json() for name in "ab"] == ["a", "b"]
    assert cache.stats().bypasses == {"no_tenant": 2}


def test_calls_for_a_whole_tenant_hit_beside_those_for_one_user(cache):
    def for_tenant(model):
        with cache.scope(tenant="a"):
            return cache.get_or_compute(QUESTION, model)

    with cache.scope(tenant="a", user=1), ThreadPoolExecutor(1) as pool:
        assert pool.submit(for_tenant, Model()).result() == pool.submit(for_tenant, never).result()
