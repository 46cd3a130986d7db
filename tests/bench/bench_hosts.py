"""The cost of the step barrier under MPI, and of planning for a large world."""

import os
import subprocess
import tempfile

from bench.measure import interleave
from support.command import small_job
from support.hosts import finish, job_arguments, mpi_is_missing, under_mpi
from support.runner import environment, fio_command, section

STEPS = 30
# Hosts that share a core would measure their wait for it.
HOSTS = min(4, max(2, os.cpu_count()))


def bench_step_barrier(table, folder):
    if reason := mpi_is_missing():
        print(f"The step barrier is not measured: it {reason}")
        return

    def utilisation(prefetch, hosts):
        options = {"ai_files": 4 * STEPS, "ai_step_time": "50ms", "ai_prefetch": prefetch}
        text = small_job(ai_accelerators=4, invalidate=0, **options)
        arguments = job_arguments(folder, text)
        # mpirun with one task is an ordinary run.
        return finish(folder, under_mpi([folder] * hosts, *arguments)).job["au_percent"]

    for prefetch, what in [(2, "loaders ahead"), (0, "every step waits")]:
        alone, together = interleave(
            lambda p=prefetch: utilisation(p, 1), lambda p=prefetch: utilisation(p, HOSTS)
        )
        table.figure(
            f"barrier of {HOSTS} hosts at a 50 ms step, {what}: AU lost",
            alone - together,
            "points",
            at_most=1,
            detail=f"AU {together:.2f}% against {alone:.2f}%",
        )


def cost_of_plan(folder, text):
    """CPU seconds and peak megabytes of fio."""
    with tempfile.TemporaryDirectory(dir=folder) as records:
        process = subprocess.Popen(
            fio_command(text, records), env=environment(), stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def bench_planning(table, folder):
    for engine, profile in [("epoch", "unet3d"), ("checkpoint", "llama3-405b")]:

        def cost(world, which, engine=engine, profile=profile):
            ranks = {"ai_accelerators": 8, "ai_world": world, "ai_first_rank": world - 8}
            text = section(engine, directory=folder, ai_profile=profile, ai_plan=1, **ranks)
            return cost_of_plan(folder, text)[which]

        for which, (what, unit) in enumerate([("CPU time", "s"), ("memory", "MB")]):
            table.ratio(
                f"{profile}: {what} to plan 8 ranks of 16,384, against of 512",
                lambda which=which: cost(16384, which),
                lambda which=which: cost(512, which),
                unit,
                at_most=1.2,
            )
