"""`Dataset`, and the interfaces that each kind of data implements."""
