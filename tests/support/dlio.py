"""Runs DLIO's own H100 workloads, with some of their settings changed."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from support.frameworks import program_command, run_program
from support.runner import run_fio, section


def overrides(workload, dataset, output, sections):
    """`sections` are those of DLIO's configuration: reader={"batch_size": 4}."""
    settings = {
        "workflow.checkpoint": False,
        "dataset.data_folder": dataset,
        "checkpoint.checkpoint_folder": f"{output}/checkpoints",
        # It allocates a default checkpoint even when it takes none.
        "checkpoint.model_size": 0,
        "checkpoint.layer_parameters": [],
    }
    for name, values in sections.items():
        settings |= {f"{name}.{key}": value for key, value in values.items()}
    changes = [f"++workload.{key}={value}" for key, value in settings.items()]
    return [f"workload={workload}_h100", f"hydra.run.dir={output}", *changes]


def generate(workload, folder, **sections):
    sections = {**sections, "workflow": {"generate_data": True, "train": False}}
    with tempfile.TemporaryDirectory() as output:
        run_program("dlio", "never", *overrides(workload, folder, output, sections))


def lay_out_for(engine, directory, **options):
    """The folder of a dataset that the suite writes. DLIO insists on an evaluation folder."""
    evaluation = {"ai_eval_every": 1, "ai_eval_files": 1, "ai_eval_batch": 1}
    run_fio(section(engine, directory=directory, create_only=1, **evaluation, **options))
    (valid,) = directory.glob("fio-ai/*/valid")
    return valid.parent


def train(workload, folder, *, ranks=1, **sections):
    """DLIO's own figures: means over the epochs, and the steps that it took in all."""
    with tempfile.TemporaryDirectory() as output:
        run_program("dlio", "never", *overrides(workload, folder, output, sections), ranks=ranks)
        metric = json.loads(Path(output, "summary.json").read_text())["metric"]
        first_rank = json.loads(Path(output, "0_output.json").read_text())
    epochs = [epoch for number, epoch in first_rank.items() if number.isdigit()]
    return SimpleNamespace(
        samples_per_second=metric["train_throughput_mean_samples_per_second"],
        au_percent=metric["train_au_mean_percentage"],
        steps=sum(len(epoch["proc"]["block1"]) for epoch in epochs),
    )


class PausedDlio:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def await_pause(self):
        assert "paused\n" in self.process.stdout, self.log.read_text()[-4000:]

    def resume(self):
        """Lets it run up to its next pause."""
        print(file=self.process.stdin, flush=True)
        self.await_pause()


@contextmanager
def paused(phase, workload, folder, **sections):
    """One rank that pauses before and after every epoch (`train`) or checkpoint (`ckpt`)."""
    with tempfile.TemporaryDirectory() as output:
        command = program_command("dlio", phase, *overrides(workload, folder, output, sections))
        log, pipe = Path(output, "errors"), subprocess.PIPE
        with (
            log.open("w") as errors,
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process,
        ):
            try:
                dlio = PausedDlio(process, log)
                dlio.await_pause()
                yield dlio
            finally:
                process.kill()
