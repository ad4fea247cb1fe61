"""Uploads in, checked examples out."""

from everlearn.datasets.ingestion import Ingested, ingest

__all__ = ["Ingested", "ingest"]
