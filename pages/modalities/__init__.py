"""What the pages show for each kind of data. The interface is `pages.components.modality_views`."""
