"""The cache in memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import gcops as gc
from gcops.core.cache import LruCache


def test_the_least_recently_used_entry_goes():
    cache = LruCache(2)
    cache.put("a", 1)
    cache.put("b", 2)
    assert cache.get("a") == 1
    cache.put("c", 3)
    assert (cache.get("b"), cache.values()) == (None, [1, 3])


def test_threads_share_a_cache_whose_keys_compare_in_python(eager_switching):
    cache = LruCache(8)

    def work(seed):
        for n in np.random.default_rng(seed).integers(0, 12, 2000).tolist():
            key = gc.TensorInfo((n,), np.int8)
            assert (cache.get(key) or cache.put(key, [n])) == [n]
            assert len(cache.values()) <= 8 + 4

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(cache.values()) <= 8
