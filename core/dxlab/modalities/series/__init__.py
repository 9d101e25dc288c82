"""Series: all frames and views of one patient as one sample."""
