import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

ROOT = Path(__file__).parents[1]
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_ambient_cluster(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture
def command(tmp_path):
    """Run the real command in a scratch folder, or with `wait=False` start it."""

    def run(*arguments, wait=True, env=None):
        line = [sys.executable, "-m", "gaisland", *map(str, arguments)]
        env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        options = {"cwd": tmp_path, "env": env, "text": True, "encoding": "utf-8"}
        if wait:
            return subprocess.run(line, capture_output=True, **options)
        return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    return run
