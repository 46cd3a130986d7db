"""DiskANN's files and its search, written from the description of the format."""

import numpy as np

from support.vectors import bin_block, nearest

SECTOR = 4096


class GraphFile:
    def __init__(self, path, element):
        self.path, self.element = path, np.dtype(element)
        self.bytes = path.read_bytes()
        header = np.frombuffer(self.bytes, "<u8", 9, 8).tolist()
        self.nodes, self.dimensions, self.entry, self.node_bytes, self.per_sector = header[:5]
        self.stated_bytes = header[8]
        self.read_bytes = -(-self.node_bytes // SECTOR) * SECTOR

    def read_offset(self, node):
        return SECTOR + node // max(1, self.per_sector) * self.read_bytes

    def count_offset(self, node):
        within = node % max(1, self.per_sector) * self.node_bytes
        return self.read_offset(node) + within + self.dimensions * self.element.itemsize

    def neighbours(self, node):
        at = self.count_offset(node)
        count = int.from_bytes(self.bytes[at : at + 4], "little")
        return np.frombuffer(self.bytes, "<u4", count, at + 4).tolist()


def overwrite(path, offset, value, width=4):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(value.to_bytes(width, "little"))


def write_index(prefix, base, degree=12, chunks=5, entry=7):
    """Writes an index, and returns its links and the vectors as their PQ codes describe them."""
    random = np.random.default_rng(1)
    count, dimensions = base.shape
    near = nearest(base, base, degree - 1)[:, 1:]
    links = [
        [*row[: len(row) - node % 3], *random.integers(count, size=2)]
        for node, row in enumerate(near)
    ]
    node_bytes = base[0].nbytes + 4 + 4 * degree
    per_sector = SECTOR // node_bytes
    nodes = [
        (vector.tobytes() + np.array([len(row), *row], "<u4").tobytes()).ljust(node_bytes, b"\0")
        for vector, row in zip(base, links, strict=True)
    ]
    step, read_bytes = max(1, per_sector), -(-node_bytes // SECTOR) * SECTOR
    body = b"".join(
        b"".join(nodes[first : first + step]).ljust(read_bytes, b"\0")
        for first in range(0, count, step)
    )
    header = [count, dimensions, entry, node_bytes, per_sector, 0, 0, 0, SECTOR + len(body)]
    start = bin_block(np.array(header, "<u8")[:, None]).ljust(SECTOR, b"\0")
    prefix.with_name(f"{prefix.name}_disk.index").write_bytes(start + body)

    mean = base.mean(axis=0).astype("<f4")
    centred = base - mean
    centroids = centred[random.permutation(count)[:256]]
    bounds = np.linspace(0, dimensions, chunks + 1).astype("<u4")
    codes, decoded = np.zeros((count, chunks), "u1"), np.zeros_like(centred)
    for chunk in range(chunks):
        part = slice(*bounds[chunk : chunk + 2])
        codes[:, chunk] = nearest(centroids[:, part], centred[:, part], 1)[:, 0]
        decoded[:, part] = centroids[codes[:, chunk], part]
    blocks = [bin_block(centroids), bin_block(mean[:, None]), bin_block(bounds[:, None])]
    offsets = np.cumsum([SECTOR, *map(len, blocks)]).astype("<u8")
    pivots = bin_block(offsets[:, None]).ljust(SECTOR, b"\0") + b"".join(blocks)
    prefix.with_name(f"{prefix.name}_pq_pivots.bin").write_bytes(pivots)
    prefix.with_name(f"{prefix.name}_pq_compressed.bin").write_bytes(bin_block(codes))
    return links, decoded + mean


def beam_search(links, distances, entry, search_list, beam):
    """The nodes that each hop expands."""
    candidates, seen, expanded, hops = [entry], {entry}, set(), []
    while hop := [node for node in candidates if node not in expanded][:beam]:
        hops.append(hop)
        expanded.update(hop)
        fresh = {int(neighbour) for node in hop for neighbour in links[node]} - seen
        seen |= fresh
        candidates = sorted([*candidates, *fresh], key=lambda n: (distances[n], n))[:search_list]
    return hops
