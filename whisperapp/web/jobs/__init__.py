"""Durable jobs: work that is stored when it is accepted, and outlives its connection and its server."""
