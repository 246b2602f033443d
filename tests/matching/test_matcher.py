import pytest

from benchmarks.datasets import labelled_pairs
from benchmarks.matching import PAIRS, served
from semcache_integrations.errors import ConfigurationError, ModelError
from semcache_integrations.matching import Matcher
from semcache_integrations.matching.models.published import SHIPPED, UPDATE
from semcache_integrations.matching.models.tuned import TunedVerifier
from semcache_integrations.types import Strictness


class SameVector:
    """Finds every two questions identical, which leaves the decision to the later stages."""

    def embed_query(self, text):
        return [3.0, 4.0]


@pytest.mark.parametrize(
    "asked",
    [
        "how can I reset my password",
        "How do I reset my pasword?",
        "Hi, could you please tell me how to reset my password? Thanks!",
        "What's the procedure for resetting my password?",
        "erm, How do I reset my password?",
        "Good afternoon all, how do I reset my password?",
        "How do I reset my password? :)",
        "How do I reset my password? 🙏",
    ],
)
def test_a_rewording_hits(cache, asked):
    assert served(cache, ["How do I reset my password?", asked]) == [0, 0]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I keep tenants separate?", "how do i keep tenants seperate"),
        ("What happens if Redis goes down?", "What happens when the Redis server is down?"),
        ("How long does a refund take?", "How long do refunds take?"),
        ("How much does shipping cost?", "how much is shipping"),
        ("Do you support single sign-on with Okta?", "do u support okta sso"),
        ("How do I cancel my subscription?", "i want to cancel my subscription, how do i do that"),
        ("Wie setze ich mein Passwort zurück?", "Wie setze ich mein Passwort zurück"),
        ("¿Cómo puedo subir un archivo?", "cómo puedo subir un archivo"),
        ("请问,如何启用删除保护?", "请问如何启用删除保护"),
    ],
)
def test_a_question_hits_as_people_type_it(cache, stored, asked):
    assert served(cache, [stored, asked]) == [0, 0]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Wie kann ich die Funktion aktivieren?", "Wie kann ich die Funktion deaktivieren?"),
        ("Was ist die Hauptstadt von Frankreich?", "What is the capital of France?"),
        ("¿Cómo puedo subir un archivo?", "¿Cómo puedo subir una foto?"),
        ("Comment annuler ma commande ?", "Comment modifier ma commande ?"),
        ("Как включить уведомления?", "Как выключить уведомления?"),
        ("如何启用删除保护?", "如何禁用删除保护?"),
    ],
)
def test_another_language_misses_on_any_other_word_and_says_why(make_cache, events, stored, asked):
    assert served(make_cache(on_event=events.append), [stored, asked]) == [0, 1]
    assert events[0].reason == "unknown_language"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("how many orders were shipped in march", "how many orders were delivered in march"),
        ("what is the average cost of a product", "what is the average price of a product"),
        ("when can new hires start accruing time off", "when can new hires start taking time off"),
        ("How do I enable deletion protection?", "How do I disable deletion protection?"),
        ("How much is the annual plan?", "How much is the monthly plan?"),
        ("How do I set a timeout of 30 seconds?", "How do I set a timeout of 300 seconds?"),
        ("How do I submit to the FNAL queue?", "How do I submit to the CERN queue?"),
        ("How do I reset my password?", "How do I reset my password manager?"),
        ("How do I reset my password?", "How do I reset my router password?"),
        ("How do I stop an instance?", "How do I terminate an instance?"),
        ("How do I check my email?", "How do I verify my email?"),
        ("Are there flights from Paris to Rome?", "Are there flights from Rome to Paris?"),
        ("How do I get a copy of my invoice?", "How do I get a copy of my receipt?"),
        ("Where is data stored?", "How is data stored?"),
        ("What is the name of the river?", "What is the nickname for the river?"),
    ],
)
def test_one_changed_detail_misses(cache, stored, asked):
    assert served(cache, [stored, asked]) == [0, 1]
    assert cache.stats().bypasses == {}


@pytest.mark.parametrize(
    ("b", "is_doubted"),
    [("On Sundays is the pool open?", True), ("Is the pool also open on Sundays?", False)],
)
def test_the_same_words_in_another_order_need_a_surer_verifier(b, is_doubted):
    a = "Is the pool open on Sundays?"
    raw = TunedVerifier(SHIPPED / UPDATE).entailment(a, b)
    assert (Matcher().entailment(a, b) < raw) is is_doubted


def test_most_rewordings_are_served_and_at_most_one_trap_in_a_hundred():
    matcher, pairs = Matcher(), labelled_pairs(PAIRS / "unseen.csv")
    rewordings, traps = (
        [matcher.explain(p.asked, p.stored).accepted for p in pairs if p.same is same]
        for same in (True, False)
    )
    assert sum(rewordings) >= 0.75 * len(rewordings)
    assert sum(traps) <= 0.01 * len(traps)


@pytest.mark.parametrize("strictness", [None, Strictness(0, 0), Strictness(0.9, 0.99)])
def test_an_explanation_agrees_with_the_live_verdict(strictness):
    matcher = Matcher()
    least = matcher.resolve(strictness)
    for stored, asked, *_ in labelled_pairs(PAIRS / "unseen.csv")[::6]:
        found = matcher.explain(asked, stored, strictness)
        if matcher.exact_only(asked) or matcher.exact_only(stored):
            assert found.objection
            continue
        verdict = matcher.verdict(asked, stored, found.similarity, least)
        scores_pass = found.similarity >= least.similarity and found.entailment >= least.entailment
        assert verdict.accepted == found.accepted == (scores_pass and not found.objection)
        assert verdict.reason.detail
        assert all(stage.detail for stage in found.stages)


def test_zero_is_a_threshold():
    resolved = Matcher().resolve(Strictness(0, 0))
    assert (resolved.similarity, resolved.entailment) == (0, 0)


def test_an_unknown_model_gets_cautious_settings():
    usual, unknown = Matcher().resolve(None), Matcher(SameVector(), min).resolve(None)
    assert unknown.similarity == unknown.entailment == 0.95
    assert usual.similarity < 0.95


def test_an_untrained_verifier_cannot_vouch_for_a_replaced_word():
    matcher = Matcher(verifier=lambda a, b: 1.0)
    found = matcher.explain("Where is my invoice?", "Where was my receipt?")
    assert found.objection.name == "replaced_word"


def test_settings_for_another_model_are_refused():
    with pytest.raises(ConfigurationError, match=r"calibrated for the embedder .*MiniLM"):
        Matcher(SameVector()).resolve(Matcher().resolve(None))


def test_a_users_verifier_is_asked_both_ways_about_the_text_as_it_came():
    asked = []

    def verifier(a, b):
        asked.append((a, b))
        return 0.1 if a.islower() else 1.0

    a, b = "How do I reset it?", "how can i reset it"
    verdict = Matcher(verifier=verifier).verdict(a, b, 1.0, Strictness())
    assert (verdict.accepted, verdict.entailment) == (False, 0.1)
    assert asked == [(a, b), (b, a)]


def test_the_verifier_is_not_asked_when_a_cheaper_stage_decides():
    matcher = Matcher(verifier=lambda a, b: 1 / 0)
    assert matcher.verdict("Is it on?", "Is it on?", 0.2, Strictness()).reason.name == "not_similar"
    assert matcher.verdict("Wait 3 days", "Wait 4 days", 1, Strictness()).reason.name == "numbers"
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        matcher.verdict("Is it on?", "Is it on?", 1, Strictness())


@pytest.mark.parametrize("score", [7.5, -1, float("nan")])
def test_a_score_out_of_range_is_a_fault_and_no_hit(score):
    with pytest.raises(ModelError, match="from 0 to 1"):
        Matcher(verifier=lambda a, b: score).entailment("a", "b")


def test_a_pair_past_the_verifiers_window_is_never_truncated():
    text = "1 2 3 4 5 6 7 8 9 " * 40
    assert Matcher().entailment(text, text) == 0


def test_the_score_does_not_depend_on_who_asked_first():
    a, b = "Can I pay by card?", "Do you take cards?"
    assert Matcher().entailment(a, b) == Matcher().entailment(b, a)


@pytest.mark.parametrize(
    ("asked", "objection"),
    [
        ("Fahren Züge von Köln nach Bonn ab Gleis 3?", None),
        ("Gibt es Züge von Bonn nach Köln am Gleis 3?", "roles"),
        ("Gibt es Busse von Köln nach Bonn am Gleis 3?", "names"),
        ("Gibt es keine Züge von Köln nach Bonn am Gleis 3?", "one_detail"),
        ("Fahren Züge von Köln nach Bonn am Gleis 4?", "numbers"),
        ("Gibt es züge von Köln nach Bonn vom bahnsteig 3?", "replaced_word"),
    ],
)
def test_other_languages_match_only_when_both_models_are_replaced(asked, objection):
    stored = "Gibt es Züge von Köln nach Bonn am Gleis 3?"
    assert Matcher(SameVector()).explain(asked, stored).objection.name == "unknown_language"
    found = Matcher(SameVector(), lambda a, b: 1.0).explain(asked, stored)
    assert (found.objection and found.objection.name) == objection
