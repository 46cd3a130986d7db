"""Files past the limits of docs/limits.md are refused without being read."""

import struct

import pytest

from support.command import small_job
from support.runner import run_fio_ai, section

# Reading this much would take many minutes, and more memory than a test machine has.
HUGE = 2**40


def job_file(folder, text):
    (folder / "job.fio").write_text(text)
    return folder / "job.fio"


def plan(folder, engine, **options):
    return ["plan", job_file(folder, section(engine, **options))]


def run(folder, *flags):
    return ["run", job_file(folder, small_job()), "--dir", folder, *flags]


def with_truth(folder, huge):
    (folder / "q.fbin").write_bytes(struct.pack("<IIf", 1, 1, 0))
    files = {"ai_query_file": folder / "q.fbin", "ai_ground_truth": huge}
    return plan(folder, "vector", ai_dataset="index", **files)


def as_faiss_index(folder, huge):
    with huge.open("r+b") as file:
        file.write(b"IwFl")
    (folder / "q.fbin").write_bytes(struct.pack("<IIf", 1, 1, 0))
    return plan(folder, "vector", ai_dataset=huge, ai_query_file=folder / "q.fbin")


def as_model_index(folder, huge):
    return plan(folder, "checkpoint", ai_dataset=huge.parent)


USES = {
    "huge.fio": lambda _, huge: ["plan", huge],
    "included": lambda folder, huge: ["plan", job_file(folder, f"[a]\ninclude {huge}\n")],
    "hosts": lambda folder, huge: run(folder, "--hosts", huge),
    "description": lambda folder, huge: run(folder, "--describe", huge),
    "profile.ini": lambda folder, huge: plan(folder, "epoch", ai_profile=huge),
    "config.json": lambda folder, huge: plan(folder, "checkpoint", ai_model=huge),
    "model.safetensors.index.json": as_model_index,
    "queries.fbin": lambda folder, huge: plan(folder, "vector", ai_dataset="x", ai_query_file=huge),
    "truth.ibin": with_truth,
    "faiss.index": as_faiss_index,
    "result.json": lambda _, huge: ["compare", huge, huge],
    "fio-ai-record.json": lambda _, huge: ["report", huge],
}


@pytest.mark.parametrize("name", USES)
def test_a_huge_file_is_refused_by_its_size(data, name):
    huge = data / "input" / name
    huge.parent.mkdir()
    with huge.open("wb") as file:
        file.truncate(HUGE)
    refusal = run_fio_ai(*USES[name](data, huge), cwd=data, timeout=20)
    assert refusal.status == 2
    assert f"{huge} is larger than the limit" in refusal.stderr


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[a]\n" * 1025, "1024 sections"),
        ("[a]\ninclude job.fio\n", "64 includes"),
        (f"[a]\ndescription={'x' * 7999}\n", "7998 bytes"),
    ],
    ids=["sections", "includes", "value"],
)
def test_a_job_past_a_count_is_refused(data, text, limit):
    refusal = run_fio_ai("plan", job_file(data, text), cwd=data)
    assert refusal.status == 2
    assert limit in refusal.stderr
