"""Prometheus metrics. No label holds a user's text, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.all = own = CollectorRegistry()
        ProcessCollector(registry=own)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"everlearn_{name}", meaning, labels, registry=own)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"everlearn_{name}", meaning, labels, registry=own)

        self.seconds = Histogram(
            "everlearn_request_seconds", "Time to answer", ["route"], registry=own, buckets=BUCKETS
        )
        self.requests = counter("requests", "Requests answered", "route", "status")
        self.predictions = counter("predictions", "Items predicted", "kind", "outcome")
        self.in_flight = gauge("requests_in_flight", "Requests being answered")
        self.warm_versions = gauge("warm_versions", "Versions in this replica's memory")
        self.free_bytes = gauge("disk_free_bytes", "Free space on this replica's disk")
        self.database_up = gauge("database_up", "Whether the database answered this scrape")
        self.jobs = gauge("jobs", "Unfinished jobs of the whole site", "state")
        self.workers = gauge("workers", "Live workers of the whole site")
