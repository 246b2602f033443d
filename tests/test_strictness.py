import numpy as np
import pytest

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.types import Strictness


@pytest.mark.parametrize("bad", [-0.1, 1.01, 92, float("nan"), "0.9", True])
@pytest.mark.parametrize("name", ["similarity", "entailment"])
def test_a_threshold_outside_zero_to_one_is_refused(name, bad):
    with pytest.raises(ConfigurationError, match=f"{name} threshold .* from 0 to 1"):
        Strictness(**{name: bad})


def test_saved_settings_come_back_equal(tmp_path):
    settings = Strictness(np.float32(0.5), 0, "an-embedder", "a-verifier")
    settings.save(tmp_path / "settings.json")
    assert Strictness.load(tmp_path / "settings.json") == settings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_load_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "settings.json").write_text('{"similarity": 0.9}\r\n', encoding=encoding)
    assert Strictness.load(tmp_path / "settings.json") == Strictness(0.9)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "Can't read"),
        ("similarity: 0.9", "Can't read"),
        ("[0.9]", "no similarity"),
        ('{"similarity": 0.9, "entailmnet": 0.5}', "entailmnet"),
        ('{"format": 2, "similarity": 0.9}', "Upgrade"),
        ('{"similarity": 0.9, "embedder": 3}', "with a string"),
    ],
)
def test_a_bad_settings_file_is_refused_with_its_cause(tmp_path, content, complaint):
    if content:
        (tmp_path / "settings.json").write_text(content)
    with pytest.raises(ConfigurationError, match=complaint):
        Strictness.load(tmp_path / "settings.json")
