import random

import pytest

from benchmarks.datasets import families
from semcache_integrations.matching import Matcher, guards

TRAPS = [
    ("numbers", "Wait 30 seconds", "Wait 300 seconds"),
    ("numbers", "Wait thirty seconds", "Wait 13 seconds"),
    ("numbers", "What is new in Python 3.10?", "What is new in Python 3.1?"),
    ("numbers", "Is it safe at -10 degrees?", "Is it safe at 10 degrees?"),
    ("numbers", "What happened on 3/4/2020?", "What happened on 4/3/2020?"),
    ("codes", "How do I read a file in C++?", "How do I read a file in C?"),
    ("codes", "What does error E21 mean?", "what does error e12 mean"),
    ("symbols", "What is 12 + 7?", "What is 12 - 7?"),
    ("symbols", "What does ls -a do?", "What does ls -A do?"),
    ("symbols", "What does cd .. do?", "What does cd . do?"),
    ("symbols", "What is 5' in cm?", 'What is 5" in cm?'),
    ("symbols", "What is (2 + 3) * 4?", "What is 2 + 3 * 4?"),
    ("symbols", "Is it free over $50?", "Is it free over €50?"),
    ("symbols", "What does 👍 mean?", "What does 👎 mean?"),
    ("quoted_text", 'Why does it say "not allowed"?', 'Why does it say "not permitted"?'),
    ("letter_case", "Is 100 Mb enough?", "Is 100 MB enough?"),
    ("letter_case", "Does it ship to the US?", "Does it ship to us?"),
    ("letter_case", "Where is userId set?", "Where is userID set?"),
    ("roles", "Flights from Paris to Rome", "Flights from Rome to Paris"),
    ("roles", "Is Postgres faster than MySQL?", "Is MySQL faster than Postgres?"),
    ("roles", "A table for 2 adults and 3 children", "A table for 3 adults and 2 children"),
    ("letter_case", "How do I remove Rust?", "How do I remove rust?"),
    ("lone_word", "Which plan is cheaper?", "Which plan is the cheapest?"),
    ("lone_word", "how many parcels were sent in may", "How many parcels were delivered in May?"),
    ("names", "What does Dr Ames teach in spring?", "Which subjects has Dr Ito got this spring?"),
    ("names", "How long is the queue?", "What is the wait in the FNAL queue?"),
    ("quantifier", "Do all rooms have a view?", "Which rooms have a view?"),
    ("negation", "Which rooms are free?", "Which rooms aren't free?"),
    ("negation", "How do I pin a tab?", "How do I unpin a tab?"),
    ("negation", "How do I enable backups?", "How can I disable the backups?"),
]


@pytest.mark.parametrize(("name", "a", "b"), TRAPS)
def test_a_guard_names_the_detail_that_differs(name, a, b):
    assert Matcher().objection(a, b).name == name
    assert Matcher().objection(b, a).name == name


def test_every_guard_has_a_trap():
    assert {guard.__name__ for guard in guards.GUARDS} == {name for name, _, _ in TRAPS}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Wait 30 seconds", "Wait thirty seconds"),
        ("Is 1,000 enough?", "Is one thousand enough?"),
        ("Is it free over $50?", "Is it free above 50 dollars?"),
        ("Trains from Paris to Rome", "Trains to Rome from Paris"),
        ("Did Google buy Fitbit?", "Was Fitbit bought by Google?"),
        ("If I cancel, do I get a refund?", "Do I get a refund if I cancel?"),
        ("Compare TCP and UDP", "Compare UDP and TCP"),
        ("How do I turn on backups?", "How do I enable backups?"),
        ("Why can't I connect?", "Why am I unable to connect?"),
        ("How do I use Excel?", "how do i use excel"),
        ("Where is the App?", "Where is the app?"),
        ("Is there a fee on transfers?", "Is there a fee for transfers?"),
        ("How do I sharpen a knife?", "What are the steps for sharpening a knife?"),
        ("Is there a way to pay later?", "Can I pay later?"),
        ("Where do I go to vote?", "Where can I vote?"),
        ("What plug do I need?", "Which plug will I need?"),
        ("How long does it take?", "How much time does it take?"),
        ("It crashed, WHY?", "Why did it crash?"),
        ("Who is on call next week?", "Who will be on call next week?"),
        ("Why did it fail?", "What caused it to fail?"),
        ("Why did it fail?", "I don't know why it failed"),
        ("Can I pay later? :)", "Can I pay later? 🙂"),
        ("Where is order '12'?", "Where is order 12?"),
        ("Can I get a new one?", "Is it possible to get a new one?"),
    ],
)
def test_guards_let_a_rewording_through(a, b):
    assert Matcher().objection(a, b) is None


def test_only_a_conflict_is_a_contradiction():
    matcher, asked = Matcher(), "How do I renew my passport?"
    assert matcher.contradiction(asked, "Where can a lost passport be replaced?") is None
    assert matcher.contradiction(asked, "How can I cancel my passport?").name == "not_entailed"
    assert matcher.contradiction("It takes 3 days.", "It takes 5 days.").name == "numbers"


def test_a_changed_number_never_gets_past_the_guards():
    rng = random.Random(0)
    for text, _ in rng.sample(families("dev")[0], 100):
        x, y = rng.sample(range(3000, 4000), 2)
        assert Matcher().objection(f"{text} Case {x}.", f"{text} Case {y}.")


def test_any_text_is_read_and_no_guard_objects_to_itself():
    rng = random.Random(0)
    parts = [
        *"-'\"`?.,()$+_é猫\ud800\n",
        "not",
        "one",
        "of",
        "by",
        "who",
        "does",
        "3.5",
        "US",
        "file",
    ]
    for _ in range(300):
        a, b = (rng.choice(["", " "]).join(rng.choices(parts, k=rng.randrange(9))) for _ in "ab")
        Matcher().objection(a, b)
        Matcher().contradiction(a, b)
        assert Matcher().objection(a, a) is None, a
