"""What the console reads, derived from decisions and the ledger after they have committed."""
