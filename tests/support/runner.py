"""Runs jobs under plain fio and through fio-ai, and reads what they report."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FIO_AI_BUILD", ROOT / "build"))
FIO_AI = BUILD / "bin/fio-ai"


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AI_")}
    added = {name: str(value) for name, value in variables.items()}
    return {**inherited, "LD_LIBRARY_PATH": str(BUILD / "lib"), **added}


def section(engine, name="job", **options):
    """A job section for one of the suite's engines. An option set to None is left out."""
    lines = [f"{key}={value}" for key, value in options.items() if value is not None]
    return "\n".join([f"[{name}]", f"ioengine=libfio-ai-{engine}.so", *lines, ""])


def shipped_job(name):
    (path,) = ROOT.glob(f"jobs/*/{name}.fio")
    return path


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    records: list = field(default_factory=list)

    @property
    def record(self):
        assert len(self.records) == 1, self.stderr
        return self.records[0]

    @property
    def fio_jobs(self):
        return json.loads(self.stdout[self.stdout.index("{") :])["jobs"]

    def fio_total(self, direction, key="io_bytes"):
        return sum(job[direction][key] for job in self.fio_jobs)


def read_records(folder):
    records = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    return sorted(records, key=lambda record: record["section"])


def with_option(text, option):
    """A job's text with a line added after each of the suite's ioengine lines."""
    loaded = "ioengine=libfio-ai-"
    return "".join(
        f"{line}\n" + f"{option}\n" * line.startswith(loaded) for line in text.split("\n")
    )


def fio_command(job, folder, *, output="json", wrapper=(), arguments=()):
    """The command for a job's text or path, which leaves its records in `folder`."""
    text = job.read_text() if isinstance(job, Path) else job
    path = Path(folder) / "job.fio"
    path.write_text(with_option(text, f"ai_results={folder}"))
    return [*map(str, wrapper), "fio", f"--output-format={output}", *arguments, str(path)]


def run_command(command, env, **options):
    done = subprocess.run(
        command, env=environment(**env), capture_output=True, text=True, errors="replace", **options
    )
    return Run(done.returncode, done.stdout, done.stderr)


def run_fio(job, *, check=True, env=None, timeout=120, **command_options):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        run = run_command(fio_command(job, folder, **command_options), env or {}, timeout=timeout)
        run.records = read_records(folder)
    assert not check or run.status == 0, run.stderr + run.stdout.partition("{")[0]
    return run


def plan_of(name, **variables):
    """The records of a shipped job resolved at full size, with nothing written."""
    text = with_option(shipped_job(name).read_text(), "ai_plan=1")
    with tempfile.TemporaryDirectory() as folder:
        return run_fio(text, env={"AI_DIR": folder, **variables}).records


def run_fio_ai(*arguments, env=None, cwd=None, timeout=120):
    """Leaves it to the command to find its engines."""
    env = {"LD_LIBRARY_PATH": "", **(env or {})}
    return run_command([FIO_AI, *map(str, arguments)], env, cwd=cwd, timeout=timeout)
