import time


def wait_until(condition, seconds=120):
    """The limit only ends a test that hangs; it is no claim about speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result
