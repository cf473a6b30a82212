"""Threads, progress, atomic files and the cache of compiled kernels."""
