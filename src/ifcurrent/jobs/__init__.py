"""Durable work: one ledger and one lease mechanism, for jobs, proposals and messages."""
