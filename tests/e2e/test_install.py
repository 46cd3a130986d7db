"""The installed suite works without the checkout."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.runner import BUILD, ROOT, environment

pytestmark = pytest.mark.peer


def make(*arguments):
    source = (BUILD / "fio/source").resolve()
    command = [
        "make",
        "-s",
        "-C",
        ROOT,
        f"BUILD={os.path.relpath(BUILD, ROOT)}",
        f"FIO_SRC={source}",
    ]
    subprocess.run(
        [*command, *arguments], check=True, capture_output=True, env=os.environ | {"MAKEFLAGS": ""}
    )


def test_the_package_runs_its_jobs_as_an_ordinary_user():
    if not Path("/usr/bin/dpkg-deb").exists():
        pytest.skip("needs dpkg")
    make("deb")
    package = max(BUILD.glob("fio-ai_*.deb"), key=lambda path: path.stat().st_mtime)
    version = subprocess.check_output(["fio", "--version"], text=True).strip().removeprefix("fio-")
    assert f"fio (>= {version})" in subprocess.check_output(["dpkg-deb", "-f", package], text=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
        folder.chmod(0o777)
        user = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}
        env = environment(LD_LIBRARY_PATH="", AI_DIR=folder, AI_SIZE="smoke")
        for command, libraries in [
            ([folder / "usr/bin/fio-ai", "run", "unet3d"], ""),
            (["fio", folder / "usr/share/fio-ai/jobs/training/resnet50.fio"], folder / "usr/lib"),
        ]:
            env["LD_LIBRARY_PATH"] = str(libraries)
            output = subprocess.check_output(command, env=env, cwd=folder, text=True, **user)
            assert "smoke run worked" in output


def test_the_versions_agree():
    version = subprocess.check_output([BUILD / "bin/fio-ai", "--version"], text=True).split()[1]
    assert f"Version:        {version}\n" in (ROOT / "ci/fio-ai.spec").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
