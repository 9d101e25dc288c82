"""`Task`: a function, its arguments and the `Resources` that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Resources:
    threads: int = 1  # for BLAS and OpenMP; with more than one, a result can depend on the machine
    memory: float = 1.0  # peak bytes of the worker process
    gpu: bool = False  # a preference: without a GPU, any worker runs the task


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]
    arguments: tuple = ()
    resources: Resources = Resources()

    def run(self) -> Any:
        """Call the function in this process."""
        if self.resources.threads == 1:  # every worker starts with that limit
            return self.function(*self.arguments)
        from threadpoolctl import threadpool_limits

        with threadpool_limits(self.resources.threads):
            return self.function(*self.arguments)
