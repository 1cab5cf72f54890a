"""What `/metrics` counts."""

import os
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Several processes count in files, if they name a folder before this module is imported."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        (MultiProcessCollector if shared else ProcessCollector)(registry=self._registry)
        ours: dict[str, Any] = {
            "namespace": "grainseek",
            "registry": None if shared else self._registry,
        }
        self._requests = Counter("requests", "Answers", ["route", "status"], **ours)
        self._seconds = Histogram(
            "request_seconds", "Time to answer", ["route"], buckets=_BUCKETS, **ours
        )
        self._images = Gauge("images", "In the index", multiprocess_mode="mostrecent", **ours)
        self.in_progress = Gauge(
            "requests_in_progress", "Running or waiting", multiprocess_mode="livesum", **ours
        )

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self, images: int) -> bytes:
        self._images.set(images)
        return generate_latest(self._registry)
