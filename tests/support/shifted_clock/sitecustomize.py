"""Loaded by the processes of a site whose clock is shifted.

libfaketime 0.9.10 shifts the monotonic deadline of `time.sleep` even when told to leave that clock alone.
"""

import select
import time


def sleep(seconds):
    select.select([], [], [], seconds)


time.sleep = sleep
