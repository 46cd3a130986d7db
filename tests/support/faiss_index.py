"""Indexes with on-disk lists, built by FAISS itself."""

import faiss


def build(folder, base, factory, metric="l2", *, compact=True):
    """Returns the index, which is stored as ivf.index. Lists that are not compact have gaps."""
    faiss.omp_set_num_threads(1)
    kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
    index = faiss.index_factory(base.shape[1], factory, kind)
    index.cp.min_points_per_centroid = 1
    if hasattr(index, "pq"):
        index.do_polysemous_training = False
        index.pq.cp.niter = index.pq.cp.min_points_per_centroid = 3
    index.train(base)
    lists = faiss.OnDiskInvertedLists(index.nlist, index.code_size, str(folder / "ivf.ivfdata"))
    if compact:
        index.add(base)
        lists.merge_from_1(index.invlists)
    lists.this.disown()
    index.replace_invlists(lists, True)
    if not compact:
        index.add(base)
    index.nprobe = 3
    faiss.write_index(index, str(folder / "ivf.index"))
    return index


def list_ranges(index):
    """Each list's size, and where its codes and its ids start."""
    lists = faiss.downcast_InvertedLists(index.invlists).lists
    entries = [lists.at(number) for number in range(index.nlist)]
    return [(one.size, one.offset, one.offset + one.capacity * index.code_size) for one in entries]
