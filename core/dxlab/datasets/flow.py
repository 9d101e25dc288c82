"""The participant flow: how many samples each step from the file to the analysis leaves."""

from typing import NamedTuple


class FlowStep(NamedTuple):
    description: str
    remaining: int
    is_exclusion: bool = True  # False for the first step, and where samples are merged


Flow = tuple[FlowStep, ...]


def start_flow(description: str, count: int) -> Flow:
    return (FlowStep(description, count, is_exclusion=False),)


def extend_flow(flow: Flow, description: str, remaining: int, *, is_exclusion: bool = True) -> Flow:
    """A step that changes nothing is left out. A flow that was never started stays empty."""
    if not flow or flow[-1].remaining == remaining:
        return flow
    return (*flow, FlowStep(description, int(remaining), is_exclusion))
