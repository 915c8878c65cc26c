"""What each process of `serve` loads is what it keeps while idle."""

import json

from core.worker import periodic

ON_DEMAND = {"PIL", "adbutils", "asn1crypto", "cryptography", "django.test", "holidays", "httpx", "mcp", "ninja"}
ON_DEMAND |= {"numpy", "openai", "openpyxl", "python_calamine", "rich", "segno", "jobs.migrations.0001_initial"}
LOAD_EACH_PROCESS = """
import json, sys
import autocontrol.management.commands.serve
print(json.dumps(list(sys.modules)))
import autocontrol.serving.web_server
from core.worker import periodic, services
services.load(), periodic.discover()
print(json.dumps(list(sys.modules)))
"""


def test_no_process_loads_a_heavy_library_before_it_needs_it(site):
    supervisor, others = (set(json.loads(line)) for line in site.python(LOAD_EACH_PROCESS).splitlines())

    assert not supervisor & {"autocontrol.urls", "devices.driver", "jobs.tasks", "lxml", "pydantic"}
    assert not others & ON_DEMAND


def test_only_daily_tasks_start_a_process():
    heavy = [task for task in periodic.discover().values() if not task.light]

    assert heavy
    assert [task.path for task in heavy if not "".join(task.cron.split()[:2]).isdecimal()] == []
