"""What outlives the process: incidents, the outbox, acks, mutes, saved logs and snapshots."""
