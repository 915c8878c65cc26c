import time


def wait_until(condition, what="", *, timeout=60, every=0.05):
    """Return the first true value of `condition()`. The timeout only ends a test that has already failed."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition}")
        time.sleep(every)
    return value
