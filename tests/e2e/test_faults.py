"""Fails the Nth operation of a small run, layout included, for every N.

Each N gets one kind of fault and one transport, in turn. `make faults` tries every combination.
"""

import errno
import itertools
import json
import os
import tempfile
from pathlib import Path

import pytest

from support.runner import BUILD, run_command
from support.slowfs import mounted

EXHAUSTIVE = bool(os.environ.get("ALL_FAULTS"))
SHORT_TRANSFER = 0
FAULTS = [errno.EIO, errno.ENOSPC, errno.ESTALE, errno.EINTR, SHORT_TRANSFER]
MODEL = "ai_layers=1 ai_hidden=16 ai_heads=2 ai_vocabulary=32"

JOBS = {
    "epoch": "ai_files=3 ai_format=npz ai_sample_size=6k ai_readers=2 ai_log_bytes=10 ai_verify=1",
    "epoch-saving": "ai_files=1 ai_samples_per_file=2 ai_sample_size=99 ai_checkpoint_size=5000 "
    "ai_checkpoint_at_end=1",
    "tfrecord": "ai_files=2 ai_samples_per_file=3 ai_sample_size=900 ai_accelerators=2 ai_verify=1",
    "checkpoint": f"{MODEL} ai_tp=2 ai_accelerators=2 ai_saves=2 ai_keep=1 ai_verify=1",
    "vector": "ai_vectors=200 ai_degree=16 ai_search_list=4 ai_top_k=2 ai_queries=2 ai_verify=1",
    "vector-ivf": "ai_index=ivf ai_vectors=200 ai_lists=4 ai_probes=2 ai_top_k=2 ai_queries=2",
    "offload": f"{MODEL} ai_mode=training ai_readers=1 ai_verify=1",
    "kvcache": "ai_token_bytes=16 ai_users=1 ai_conversations=2 ai_turns=2 ai_context_tokens=300 "
    "ai_store_size=8k ai_verify=1",
    "pipeline": "ai_streams=1 ai_stream_size=16k ai_segment_size=8k ai_commit_size=4k "
    "ai_sync_every=1 ai_object_writers=1 ai_objects=1 ai_object_size=5k",
    "pipeline-preprocess": "ai_stage=preprocess ai_samples_per_file=8 ai_sample_size=1k "
    "ai_workers=2",
}


def run_afresh(fs, name, transport):
    fs.forget()
    folder = fs.path / Path(tempfile.mkdtemp(dir=fs.backing)).name
    options = [*JOBS[name].split(), f"ai_io={transport}"]
    command = [BUILD / "tests/programs/run_job", name.split("-")[0], folder, "2", *options]
    run = run_command(command, {}, timeout=20)
    assert run.status in (0, 1), run.stderr
    assert not run.stderr
    return run.status, json.loads(run.stdout)


def check_outcome(fs, status, record, clean, fault, transport):
    if status:
        message = record["error"]["message"]
        assert (record["status"], record["error"]["kind"]) == ("error", "io"), message
        assert str(fs.path) in message
        assert message.startswith("cannot "), message
        # FUSE itself turns a short asynchronous write into EIO.
        assert fault != SHORT_TRANSFER or (transport, message[:12]) == ("uring", "cannot write")
        return
    for key in ("bytes_read", "bytes_written", "samples", "queries"):
        assert record.get(key) == clean.get(key), key
    failed = [call for call in fs.calls("write", "sync", "read") if call.result == -fault]
    assert fault not in (errno.EIO, errno.ENOSPC) or not failed, failed


@pytest.mark.parametrize("name", JOBS)
def test_a_run_recovers_with_right_counts_or_names_what_failed(data, name):
    combinations = list(itertools.product(FAULTS, ["uring", "sync"]))
    with mounted(data) as fs:
        status, clean = run_afresh(fs, name, "uring")
        assert status == 0, clean["reasons"]
        for nth in range(1, len(fs.calls()) + 1):
            turn = combinations[nth * 3 % len(combinations)]
            for fault, transport in combinations if EXHAUSTIVE else [turn]:
                fs.fail(nth, fault)
                print("operation", nth, errno.errorcode.get(fault, "short"), transport)
                check_outcome(fs, *run_afresh(fs, name, transport), clean, fault, transport)
