"""Running a job on a Dask cluster. `distributed` loads only once a scheduler is named."""
