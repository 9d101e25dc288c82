"""Tasks, jobs and the executors that run them. This package does not depend on studies."""
