"""How the running bot reports on itself: probes, metrics and the heartbeat."""
