"""Images, such as thermograms."""
