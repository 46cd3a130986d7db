"""Runs the fio-ai command on small jobs, and holds every result.json to the schema."""

import json

import jsonschema

from support.runner import ROOT, run_fio_ai, section

SCHEMA = json.loads((ROOT / "docs/result.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def small_job(name="job", **options):
    """Reads 12 files of 10,000 bytes flat out, unless told otherwise."""
    defaults = {"directory": "${AI_DIR}", "ai_files": 12, "ai_sample_size": 10000}
    return section("epoch", name, **defaults | options)


def read_result(folder):
    result = json.loads((folder / "result.json").read_text())
    VALIDATOR.validate(result)
    return result


def run_job(folder, text, *flags, command="run", directory=None, out="out", env=None):
    """Runs a job's text on `directory` or `folder`. The run's `result` is None if it left none."""
    path = folder / "typed.fio"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    place = ["--dir", directory or folder, "--out", folder / out]
    run = run_fio_ai(command, path, *place, *flags, env=env, cwd=folder)
    run.result = read_result(folder / out) if (folder / out / "result.json").exists() else None
    return run
