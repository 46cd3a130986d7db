"""Worlds that are divided unevenly, anew, or only in part."""

import shutil

import pytest

from support.command import run_job, small_job
from support.hosts import finish, job_arguments, under_mpi
from support.runner import run_fio, section

MODEL = {
    "ai_model_family": "bloom",
    "ai_layers": 40,
    "ai_hidden": 192,
    "ai_heads": 3,
    "ai_vocabulary": 100,
}


def offload(**options):
    return section("offload", directory="${AI_DIR}", ai_size="3m", **MODEL, **options)


def leaves_ranks_out(job):
    return any("did not run" in reason for reason in job["reasons"])


@pytest.mark.parametrize(
    ("options", "partial"),
    [
        ({"ai_world": 1000}, True),
        ({"ai_first_rank": 999}, True),
        ({"ai_world": 2, "ai_accelerators": 2}, False),
    ],
)
def test_a_lone_slice_of_a_larger_world_is_not_comparable(data, options, partial):
    (job,) = run_job(data, offload(**options)).result["jobs"]
    assert job["complete"]
    assert leaves_ranks_out(job) == partial


@pytest.mark.peer
@pytest.mark.parametrize("world", [3, 4])
def test_uneven_hosts_make_the_same_visits_of_a_scaled_model(data, world):
    arguments = job_arguments(data, offload(ai_world=world, ai_accelerators=3, ai_steps=3))
    job = finish(data, under_mpi([data, data], *arguments)).job
    wide, narrow = job["hosts"]
    assert job["complete"]
    assert wide["layer_visits"] == narrow["layer_visits"]
    assert wide["bytes_read"] == 2 * narrow["bytes_read"] > 0
    assert leaves_ranks_out(job) == (world > 3)


@pytest.mark.peer
def test_a_host_that_joins_saves_the_same_checkpoints_as_the_first(data):
    state = {"directory": "${AI_DIR}", "ai_rank_state": "64k", "ai_dp": 4, "ai_saves": 3}
    text = section("checkpoint", ai_verify=1, **state)
    assert run_job(data, text, "--accelerators", 2).status == 0
    shutil.rmtree(data / "out", ignore_errors=True)
    arguments = job_arguments(data, text, "--accelerators", 4)
    job = finish(data, under_mpi([data, data], *arguments)).job
    assert job["complete"], job["reasons"]
    assert [save["number"] for save in job["checkpoints"]] == [4, 5, 6]
    assert [restore["number"] for restore in job["restores"]] == [6]


def test_a_fast_host_that_meets_no_other_leaves_a_whole_checkpoint(data):
    def run(**options):
        state = {"directory": data, "ai_rank_state": "64k", "ai_world": 2}
        return run_fio(section("checkpoint", **state, **options))

    run(ai_mode="save", ai_first_rank=0, ai_saves=4, ai_keep=1)
    run(ai_mode="save", ai_first_rank=1, ai_saves=1, ai_keep=1)
    record = run(ai_mode="restore", ai_accelerators=2, ai_verify=1).record
    assert (record["restores"][0]["number"], record["verified_bytes"]) == (1, 2 * 64 * 1024)


def test_a_claim_of_little_memory_does_not_shrink_the_sizing_rule(data):
    text = small_job(ai_files=None, ai_sample_size="1m", ai_plan=1, ai_world_memory=1)
    (job,) = run_job(data, text).result["jobs"]
    assert job["plan"]["rule_bytes"] >= 5 * job["setup"]["memory_bytes"]
