from semcache_integrations import Strictness
from semcache_integrations.evaluation import explain

RESET = "how can I reset my password", "How do I reset my password?"


def test_a_hit_passes_every_stage_and_a_stricter_setting_names_the_one_that_fails():
    assert all(stage.passed and stage.detail for stage in explain(*RESET).stages)
    strict = explain(*RESET, strictness=Strictness(similarity=1))
    assert (strict.hit, [s.name for s in strict.stages if not s.passed]) == (False, ["similarity"])


def test_the_words_that_differ_are_marked():
    found = explain("How do I turn off backups?", "How do I turn on nightly backups?")
    assert "\nOnly in A: [off]\nOnly in B: [on nightly]\n" in str(found)
    assert found.as_dict()["differing_words"] == {"a": ["off"], "b": ["on nightly"]}


def test_a_rule_comes_before_the_models_and_heeds_the_scope():
    pair = "What is my balance?", "What is my balance? "
    assert explain(*pair).reason.name == "own_state"
    assert explain(*pair, scope={"user": 7}).reason.name == "exact"


def test_a_prompt_cannot_drive_the_terminal():
    text = str(explain("Why \x1b]0;x\x07?\nHIT", "Why \u202e?"))
    assert "A: Why \\x1b]0;x\\x07?\\nHIT\nB: Why \\u202e?" in text
    assert all(line.isprintable() for line in text.split("\n"))
