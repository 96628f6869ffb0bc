"""Spark and Dask, as users of the runtime."""
