"""The README's examples, in new environments outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl")).as_uri()


def from_git(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(
    ("source", "extra", "other"),
    [(from_wheel, "langchain", "llamaindex"), (from_git, "llamaindex", "langchain")],
)
def test_an_adapter_runs_its_example_without_the_other_framework(tmp_path, source, extra, other):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    wanted = f"semcache-integrations[{extra}] @ {source(tmp_path)}"
    run(*pip, "install", "--quiet", "--no-compile", wanted, cwd=tmp_path)
    assert not re.search(r"torch|matplotlib|stdnum", run(*pip, "list", cwd=tmp_path))

    example = next(code for code in EXAMPLES if f"semcache_integrations.{extra}" in code)
    assert "semantic" in run(python, "-c", example, cwd=tmp_path)
    assert "explain" in run(python.with_name("semcache"), "--help", cwd=tmp_path)
    with pytest.raises(AssertionError, match=f"needs the '{other}' extra"):
        run(python, "-c", f"import semcache_integrations.{other}", cwd=tmp_path)
