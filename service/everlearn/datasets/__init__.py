"""Uploads in, checked examples out."""
