from contextlib import contextmanager
from contextvars import Context

from semcache_integrations.scope import Mode, current_mode, current_scope, in_mode, scoped


@contextmanager
def as_user(user):
    with scoped(user=user):
        yield


def stream(tenant):
    with scoped(tenant=tenant):
        yield dict(current_scope())
        yield dict(current_scope())
        with as_user("u"):
            yield dict(current_scope())
            yield dict(current_scope())


def test_a_generator_keeps_its_scope_when_each_step_has_a_new_context():
    steps = stream("acme")
    seen = [Context().run(next, steps, None) for _ in range(5)]
    assert seen == [{"tenant": "acme"}] * 2 + [{"tenant": "acme", "user": "u"}] * 2 + [None]


def test_interleaved_generators_keep_their_tenants_and_leave_none_behind():
    def interleave():
        a, b = stream("a"), stream("b")
        seen = [next(each)["tenant"] for _ in range(4) for each in (a, b)]
        list(a), list(b)
        return "".join(seen), dict(current_scope())

    assert Context().run(interleave) == ("abababab", {})


def test_a_function_that_a_generator_calls_can_narrow_its_scope():
    def narrowed():
        with as_user("u"):
            return dict(current_scope())

    def steps():
        with scoped(tenant="acme"):
            yield
            yield narrowed()

    each = steps()
    assert [Context().run(next, each) for _ in range(2)][1] == {"tenant": "acme", "user": "u"}


def test_a_refresh_does_not_undo_a_skip():
    with in_mode(Mode.SKIP), in_mode(Mode.REFRESH):
        assert current_mode() is Mode.SKIP
