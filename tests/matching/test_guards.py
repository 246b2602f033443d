import random

import pytest

from benchmarks.matching import labelled_pairs
from semcache_integrations.matching import Matcher, guards
from semcache_integrations.matching.difference import compare

TRAPS = [
    ("numbers", "Wait 30 seconds", "Wait 300 seconds"),
    ("numbers", "Wait thirty seconds", "Wait 13 seconds"),
    ("numbers", "What is new in Python 3.10?", "What is new in Python 3.1?"),
    ("numbers", "Is it safe at -10 degrees?", "Is it safe at 10 degrees?"),
    ("numbers", "What happened on 3/4/2020?", "What happened on 4/3/2020?"),
    ("symbols", "What is 12 + 7?", "What is 12 - 7?"),
    ("symbols", "What does ls -a do?", "What does ls -A do?"),
    ("symbols", "What does cd .. do?", "What does cd . do?"),
    ("symbols", "What is 5' in cm?", 'What is 5" in cm?'),
    ("opposites", "How do I turn on backups?", "How do I turn off backups?"),
    ("opposites", "How do I pin a tab?", "How do I unpin a tab?"),
    ("opposites", "Wait 30 seconds", "Wait 30 minutes"),
    ("opposites", "How do I give access?", "How do I get access?"),
    ("names", "How long is the FNAL queue?", "How long is the CERN queue?"),
    ("names", "how do i set up nginx", "how do i set up haproxy"),
    ("names", "what is the capital of austria", "what is the capital of australia"),
    ("names", "How do I use hooks in React?", "How do I use hooks in Preact?"),
    ("names", "How do I read a file in C++?", "How do I read a file in C?"),
    ("names", "Does it ship to the US?", "Does it ship to us?"),
    ("negation", "Which rooms are free?", "Which rooms aren't free?"),
    ("conditions", "Can I delete all messages?", "Can I delete messages?"),
    ("conditions", "Is it free over 50 miles?", "Is it free for 50 miles?"),
    ("conditions", "Is it open this Friday?", "Is it open next Friday?"),
    ("quoted_text", 'Why does it say "not allowed"?', 'Why does it say "not permitted"?'),
    ("question_type", "How many rooms have a view?", "Which rooms have a view?"),
    ("question_type", "Why did the build fail?", "When did the build fail?"),
    ("aspect", "What does a timeout mean?", "What causes a timeout?"),
    ("aspect", "What is eczema?", "What prevents eczema?"),
    ("person", "Can I see someone else's profile?", "Can someone else see my profile?"),
    ("person", "Can I read my manager's notes?", "Can my manager read my notes?"),
    ("names", "US", "us"),
    ("formula", "What is (2 + 3) * 4?", "What is 2 + 3 * 4?"),
    ("letter_case", "Is 100 Mb enough?", "Is 100 MB enough?"),
    ("letter_case", "How do I remove Rust?", "How do I remove rust?"),
    ("names", "What is the boiling point of ethanol?", "What is the boiling point of ethanal?"),
    ("opposites", "Can I apply with a little experience?", "Can I apply with little experience?"),
    ("plural", "What is the largest lake in Africa?", "Name the largest lakes in Africa"),
    ("question_type", "Who approves my report?", "Whose report do I approve?"),
    ("tense", "Who is the mayor?", "Who will be the mayor?"),
    ("modality", "How often can I take it?", "How often should I take it?"),
    ("roles", "How much do I owe?", "How much am I owed?"),
    ("lone_change", "What heat do I roast it at?", "What heat do I roast it to?"),
    ("lone_change", "How do I cook rice?", "What is the way to cook with rice?"),
    ("lone_change", "My laptop won't turn on", "My laptop screen won't turn on"),
    ("lone_change", "How do I remove paint?", "How do I remove a painting?"),
    ("lone_change", "How do I make chocolate milk?", "How do I make milk chocolate?"),
    ("lone_change", "How do I make a payment?", "How do I take a payment?"),
    ("lone_change", "Why does my knee hurt?", "Why does my knee still hurt?"),
    ("lone_change", "How do I make a photo album public?", "How do I make a public photo album?"),
    ("lone_change", "How do I turn off alerts?", "How do I turn down alerts?"),
    ("lone_change", "Round it to the nearest tenth", "Round it to the nearest ten"),
    ("roles", "Who do I contact about it?", "Who contacts me about it?"),
    ("question_type", "What kind of tree fell long ago?", "How long ago did a tree fall?"),
    ("lone_change", "I can't sign in. What now?", "She can't sign in. What now?"),
    ("lone_change", "Is coffee good for you?", "Is coffee good for them?"),
    ("lone_change", "Who can sign it?", "Who will sign it?"),
    ("degree", "Which plan is cheaper?", "Which plan is cheapest?"),
    ("tense", "Who is the mayor?", "Who was the mayor?"),
    ("modality", "Can I sign the form?", "Do I have to sign the form?"),
    ("modality", "Is a helmet required for the tour?", "Is a helmet recommended for the tour?"),
    ("logic", "Does it cover fire and theft?", "Does it cover fire or theft?"),
    ("person", "What is my address?", "What is your address?"),
    ("person", "Can he join the plan?", "Can she join the plan?"),
    ("roles", "Flights from Paris to Rome", "Flights from Rome to Paris"),
    ("roles", "Is Postgres faster than MySQL?", "Is MySQL faster than Postgres?"),
    ("person", "Can I sue my employer?", "Can my employer sue me?"),
    ("aspect", "What is insulin?", "What does insulin do?"),
    ("roles", "A table for 2 adults and 3 children", "A table for 3 adults and 2 children"),
    ("roles", "What is a race horse?", "What is a horse race?"),
    ("roles", "Does heat cause rust?", "Is heat caused by rust?"),
    ("roles", "What eats snakes?", "What do snakes eat?"),
    ("roles", "What does stress cause?", "What are the causes of stress?"),
    ("roles", "What is 5 miles in kilometers?", "What is 5 kilometers as miles?"),
    ("prepositions", "Do you ship to Canada?", "Do you ship from Canada?"),
    ("prepositions", "When is check-in?", "When is check-out?"),
    ("prepositions", "Is the report due by Friday?", "Is the report due on Friday?"),
    (
        "word_order",
        "Why does the old printer on the second floor jam with thick glossy paper?",
        "Why does the printer on the second floor jam with thick glossy old paper?",
    ),
]


@pytest.mark.parametrize(("name", "a", "b"), TRAPS)
def test_a_guard_names_the_detail_that_differs(name, a, b):
    assert Matcher().objection(a, b).name == name
    assert Matcher().objection(b, a).name == name


def test_every_guard_has_a_trap():
    assert {guard.__name__ for guard in guards.ENGLISH} == {name for name, _, _ in TRAPS}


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
        ("Can I get a new one?", "Is it possible to get a new one?"),
    ],
)
def test_guards_let_a_rewording_through(a, b):
    assert Matcher().objection(a, b) is None


@pytest.mark.parametrize(
    "typed",
    [
        "how can i reset my password",
        "Hi, could you please tell me how to reset my password? Thanks!",
        "How do I reset my pasword ?",
        "How do I reset my pass word?",
    ],
)
def test_courtesies_and_typos_leave_the_same_words(typed):
    assert compare("How do I reset my password?", typed).same_words


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("I would like to move house", "I need to move house"),
        ("Am I able to park here?", "Can I park here?"),
        ("What are the names of the planets?", "What are the planets?"),
        ("What do u need in order to vote?", "What do you need to vote?"),
    ],
)
def test_stock_phrases_leave_the_same_words(a, b):
    assert compare(a, b).same_words


def test_a_real_word_is_never_taken_for_a_typo():
    difference = compare("What causes hypertension?", "What causes hypotension?")
    assert [word.text for word in difference.only_b] == ["hypotension"]


def test_an_omission_is_an_objection_but_no_contradiction():
    matcher, asked = Matcher(), "How do I renew my passport?"
    assert matcher.objection(asked, "How do I renew my passport in 2030?").name == "numbers"
    assert matcher.contradiction(asked, "How do I renew my passport in 2030?") is None
    assert matcher.contradiction("It takes 3 days.", "It takes 5 days.").name == "numbers"
    assert matcher.contradiction("It is open.", "It is not open.").name == "negation"


def test_a_changed_number_never_gets_past_the_guards():
    rng = random.Random(0)
    for pair in rng.sample([p for p in labelled_pairs("tuning") if p.same], 100):
        x, y = rng.sample(range(1000), 2)
        assert Matcher().objection(f"{pair.stored} Case {x}.", f"{pair.asked} Case {y}.")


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
    for _ in range(500):
        a, b = (rng.choice(["", " "]).join(rng.choices(parts, k=rng.randrange(9))) for _ in "ab")
        Matcher().objection(a, b)
        Matcher().contradiction(a, b)
        assert Matcher().objection(a, a) is None, a
