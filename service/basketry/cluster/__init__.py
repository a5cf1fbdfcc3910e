"""Runs a batch's passes on Dask workers. Only the extra [cluster] brings Dask."""
