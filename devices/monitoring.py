"""Register the fleet's metrics."""

from core.monitoring import metrics
from devices.health import probes

metrics.register(probes.fleet_metrics)
