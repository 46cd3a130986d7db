"""Small checkpoint jobs, and what they leave on storage."""

import json
import re
from pathlib import Path

from support.runner import run_fio, section

MODEL = {"ai_layers": 4, "ai_hidden": 64, "ai_heads": 4, "ai_kv_heads": 2, "ai_ffn": 96}
MODEL |= {"ai_vocabulary": 100, "ai_weight_type": "fp16"}
PARAMETERS = 4 * (2 * 64 + 2 * 64 * 64 + 2 * 32 * 64 + 3 * 96 * 64) + 2 * 100 * 64 + 64


def checkpoint_job(directory, name="job", **options):
    return section("checkpoint", name, directory=directory, **MODEL | options)


def run_checkpoint(directory, *, check=True, **options):
    return run_fio(checkpoint_job(directory, **options), check=check).record


def error_of(directory, **options):
    return run_checkpoint(directory, check=False, **options)["error"]["message"]


def folder_of(record, number=1):
    return Path(record["checkpoint_folder"]) / f"checkpoint-{number:06}"


def read_header(path):
    """A safetensors file's tensors, and where its data starts."""
    with open(path, "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    return header, 8 + length


def split_name(name):
    """A stored name's tensor, then its rectangle and its run of elements, each None if whole."""
    match = re.fullmatch(r"([^[]+)(?:\[(\d+):(\d+),(\d+):(\d+)\])?(?:\[(\d+):(\d+)\])?", name)
    numbers = [int(group) for group in match.groups()[1:] if group]
    return match[1], numbers[:4] or None, numbers[4:] or None
