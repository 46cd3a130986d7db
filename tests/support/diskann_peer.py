"""Drives real DiskANN. It runs in the virtual environment that support.diskann makes."""

import json
import os
import sys
import time

import diskannpy
import numpy as np


def build(folder, degree, code_bytes, metric, megabytes):
    vectors = np.load(f"{folder}/base.npy")
    diskannpy.build_disk_index(
        vectors,
        metric,
        folder,
        complexity=max(75, degree),
        graph_degree=degree,
        search_memory_maximum=(code_bytes + 0.5) * len(vectors) / 2**30,
        build_memory_maximum=megabytes / 1024,
        num_threads=1,
    )


def search(folder, search_list, beam, cached, top_k, queries, threads, result):
    breadth_first = 2
    # Loading never ends with room for only one thread.
    index = diskannpy.StaticDiskIndex(folder, threads + 1, cached, breadth_first if cached else 0)
    vectors = np.load(f"{folder}/queries.npy")
    vectors = np.resize(vectors, (queries, vectors.shape[1]))
    os.getppid()  # marks the start in a trace
    before = time.process_time()
    found = index.batch_search(vectors, top_k, search_list, threads, beam).identifiers
    cpu_seconds = time.process_time() - before
    with open(result, "w") as file:
        json.dump({"found": found.tolist(), "cpu_seconds": cpu_seconds}, file)


if __name__ == "__main__":
    {"build": build, "search": search}[sys.argv[1]](**json.loads(sys.argv[2]))
