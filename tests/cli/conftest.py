import json
from typing import NamedTuple

import pytest

from semcache_integrations.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)


@pytest.fixture
def semcache(capsys, monkeypatch, tmp_path):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: Run(main([str(word) for word in words]), *capsys.readouterr())
