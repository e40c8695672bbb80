"""Execution context, thread pool, clusters, caches, seeds and JIT compilation."""
