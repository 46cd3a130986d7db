"""Runs every bench_* function of every bench_*.py here, or those whose names hold an argument."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from bench.measure import Table
from support.runner import BUILD

table = Table()
for path in sorted(Path(__file__).parent.glob("bench_*.py")):
    module = importlib.import_module(f"bench.{path.stem}")
    for name, benchmark in vars(module).items():
        wanted = not sys.argv[1:] or any(word in f"{path.stem}.{name}" for word in sys.argv[1:])
        if name.startswith("bench_") and wanted:
            with tempfile.TemporaryDirectory(dir=os.environ.get("BENCH_DIR", BUILD)) as folder:
                benchmark(table, Path(folder))
print(f"\n{table.missed} of {table.rows} targets missed")
sys.exit(bool(table.missed))
