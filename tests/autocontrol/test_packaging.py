import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.site import ROOT

pytestmark = pytest.mark.slow

NOT_SHIPPED = {".ci", "benchmarks", "requirements", "tests", "windows"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_holds_every_file_and_serves_outside_the_checkout(site, tmp_path):
    if site.database.url or not (ROOT / ".git").exists():
        pytest.skip("Runs on SQLite, in a git checkout")
    files = [Path(name) for name in run("git", "ls-files", cwd=ROOT).splitlines() if (ROOT / name).exists()]
    source, installed = tmp_path / "source", tmp_path / "installed"
    for file in files:
        (source / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, source / file)

    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "wheel", "--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir", tmp_path, source)
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", "--target", installed, *tmp_path.glob("*.whl"))

    shipped = [file for file in files if len(file.parts) > 1 and file.parts[0] not in NOT_SHIPPED]
    assert [file for file in shipped if not (installed / file).exists()] == []
    assert (installed / "CHANGELOG.md").exists()
    assert not any((installed / name).exists() for name in NOT_SHIPPED)

    site.program = [str(next(installed.glob("*/autocontrol*.exe"), installed / "bin" / "autocontrol"))]
    site.env["PYTHONPATH"] = str(installed)
    assert site.python("import core; print(core.__file__)").startswith(str(installed))
    with httpx.Client(base_url=site.serve().url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        for page in ("/", "/help/", "/help/changelog/"):
            assert "AutoControl" in browser.get(page).raise_for_status().text
        assert "steps:" in browser.get("/help/fixtures/jobs/morning-round.yaml").text
