from core.models.deployment import Deployment
from core.models.worker import Worker

__all__ = ["Deployment", "Worker"]
