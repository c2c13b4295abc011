"""Ordered parallel maps, on threads or on a Dask cluster."""
