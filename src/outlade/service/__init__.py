"""Tenants, jobs, stores, retention, audit and alerts."""
