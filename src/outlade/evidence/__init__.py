"""Manifests, keys and their verification. Needs no Arrow, PDF or web library."""
