"""torch_loader.py FOLDER BATCH WORKERS: a shuffled epoch of a DataLoader. Prints its samples."""

import sys
from pathlib import Path

import numpy
from torch.utils.data import DataLoader, Dataset


class SampleFiles(Dataset):
    def __init__(self, folder):
        self.paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        path = self.paths[index]
        if path.suffix != ".npz":
            return len(path.read_bytes())
        with numpy.load(path) as arrays:
            return arrays["x"].nbytes


folder, batch, workers = sys.argv[1], *map(int, sys.argv[2:])
loader = DataLoader(SampleFiles(folder), batch, shuffle=True, num_workers=workers, drop_last=True)
print(sum(len(sizes) for sizes in loader))
