"""For a benchmark that runs the site's code in its own process."""

import os
from contextlib import contextmanager

import django
from django.db import connection


@contextmanager
def empty_site():
    """Django, on a database that is dropped afterwards. Import the models inside the block."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
    own_name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, serialize=False)
    try:
        yield
    finally:
        connection.creation.destroy_test_db(own_name, verbosity=0)
