import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(*works):
    """Start each on a thread and a database connection of its own, all at one moment. Returns their results."""
    ready = threading.Barrier(len(works), timeout=60)

    def race(work):
        try:
            connection.ensure_connection()
            ready.wait()
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(race, works))
