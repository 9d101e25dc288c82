"""What the layers above need from a modality, with defaults. See `dxlab.datasets.modality.Adapter`."""
