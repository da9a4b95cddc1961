"""The guard: tasks, premises, tickets and the commit protocol. No SQL, and no I/O of its own."""
