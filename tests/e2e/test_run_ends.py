"""What is under way when a measurement begins or ends, and what never happens in it."""

import threading
import time

import pytest

from support.runner import run_fio, section

SAMPLES = {"ai_files": 64, "ai_sample_size": 1000}


def train(directory, check=True, **options):
    return run_fio(section("epoch", directory=directory, **SAMPLES | options), check=check).record


@pytest.mark.timing
def test_batches_loaded_during_the_ramp_do_not_pass_slow_storage(slowfs):
    train(slowfs.path, create_only=1)
    # Eight batches a second, where twenty are wanted.
    slowfs.delay(read=1)
    timing = {"ramp_time": "1100ms", "runtime": "250ms", "time_based": 1}
    assert train(slowfs.path, ai_readers=8, ai_step_time="50ms", **timing)["status"] != "pass"


@pytest.mark.timing
def test_wait_for_a_save_after_the_runtime_is_no_stall(slowfs):
    train(slowfs.path, create_only=1)
    slowfs.delay(rename=1.5)
    saves = {"ai_checkpoint_steps": 10, "ai_rank_state": "4k", "ai_async": 1, "ai_readers": 1}
    record = train(slowfs.path, ai_step_time="100ms", runtime="1300ms", time_based=1, **saves)
    assert record["stall_seconds"] < 0.6


@pytest.mark.timing
def test_save_that_storage_holds_up_until_the_end_counts_against_the_target(slowfs):
    def stall_after_first_save():
        deadline = time.monotonic() + 20
        while not list(slowfs.backing.rglob("*.committed")) and time.monotonic() < deadline:
            time.sleep(0.01)
        slowfs.delay(rename=0, write=3.5)

    slowfs.delay(rename=1)
    staller = threading.Thread(target=stall_after_first_save)
    staller.start()
    saves = {"ai_mode": "save", "ai_rank_state": "100k", "ai_interval": "200ms"}
    job = section("checkpoint", directory=slowfs.path, **saves, time_based=1, runtime="2s")
    record = run_fio(job + "ai_write_target=50k\n").record
    staller.join()
    assert (record["save_count"], record["status"]) == (1, "fail")
    assert record["unfinished_save_seconds"] >= 3.5


@pytest.mark.parametrize(
    "never",
    [{"ai_checkpoint_steps": 65}, {"ai_checkpoint_at_end": 1, "time_based": 1, "runtime": "50ms"}],
    ids=str,
)
def test_write_target_does_not_pass_without_a_save(data, never):
    record = train(data, ai_rank_state="4k", ai_write_target="1000g", **never)
    assert record["status"] == "inconclusive"
    assert ["checkpoints", "none fell due"] in record["summary"]


@pytest.mark.parametrize("option", ["ai_au_target", "ai_eval_files", "ai_eval_batch"])
def test_option_of_something_that_is_off_is_refused(data, option):
    message = train(data, check=False, **{option: 50})["error"]["message"]
    assert message.startswith(f"{option} has no effect")
