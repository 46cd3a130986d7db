"""torch_checkpoint.py ACTION SHARDS TARGET: saves or loads the tensors of safetensors files.

Rank n takes its tensors from the nth of the files in the folder SHARDS. TARGET is a folder.
"""

import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from mpi4py import MPI
from safetensors.torch import load_file, save_file

# As under torchrun.
torch.set_num_threads(1)
action, shards, target = sys.argv[1], *map(Path, sys.argv[2:])
world = MPI.COMM_WORLD
shard = sorted(shards.glob("*.safetensors"))[world.rank]
# Ranks hold different slices under the same names, which would be taken for replicas.
tensors = {f"{world.rank}.{name}": tensor.clone() for name, tensor in load_file(shard).items()}


def distributed(call):
    with tempfile.TemporaryDirectory() as folder:
        meeting = f"file://{world.bcast(folder)}/meeting"
        torch.distributed.init_process_group(
            "gloo", meeting, world_size=world.size, rank=world.rank
        )
        call(tensors, checkpoint_id=target)
        torch.distributed.destroy_process_group()
        world.barrier()


if action == "dcp-save":
    distributed(dcp.save)
elif action == "dcp-load":
    distributed(dcp.load)
elif action == "safetensors-save":
    world.barrier()
    save_file(tensors, target / shard.name)
else:
    assert action == "safetensors-load"
    world.barrier()
    for name, mapped in load_file(target / shard.name).items():
        tensors[f"{world.rank}.{name}"].copy_(mapped)
