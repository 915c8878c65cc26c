"""Export Prometheus metrics. They are read from the database at each scrape, so any host gives the whole site's."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from django.db.models import Count

from core import clock, startup
from core.models import Worker
from core.monitoring import health

if TYPE_CHECKING:
    from prometheus_client import Metric

logger = logging.getLogger(__name__)

Collector = Callable[[], Iterator["Metric"]]
_collectors: list[Collector] = []


def register(collector: Collector) -> Collector:
    """Add, from an app's `monitoring.py`, a function that yields metrics, such as those of `gauge`."""
    _collectors.append(collector)
    return collector


def gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> "Metric":
    """Build the gauge `autocontrol_<name>`, with one sample for each value of `label`."""
    from prometheus_client.core import GaugeMetricFamily  # Only a scrape needs it, and every command would wait for it.

    family = GaugeMetricFamily(f"autocontrol_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([str(labelled)], value)
    return family


@register
def own_metrics() -> Iterator["Metric"]:
    yield gauge("healthy", "Whether a check of /healthz passes.", "check", dict(health.report()))
    hosts = Worker.objects.alive(clock.now()).values_list("host").annotate(Count("pk"))
    yield gauge("workers", "Live workers.", "host", dict(hosts))


class Site:
    def collect(self) -> Iterator["Metric"]:
        worked: dict[str, float] = {}
        for collector in _collectors:
            path = f"{collector.__module__}.{collector.__name__}"
            try:
                yield from list(collector())
                worked[path] = 1
            except Exception:  # One app's fault must not blind the monitoring to the rest.
                logger.exception("The collector %s failed", path)
                worked[path] = 0
        yield gauge("collector_ok", "Whether a collector gave its metrics.", "collector", worked)


def exposition() -> bytes:
    from prometheus_client import generate_latest

    startup.discover("monitoring")
    return generate_latest(Site())
