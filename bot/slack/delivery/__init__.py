"""Sends the outbox, at least once. docs/operations.md states the promise.

Slack has no idempotency key and cannot check a fence. So each message carries a label in its metadata, the sender looks
for that label before it sends again, and it goes over the channel afterwards to remove what still came twice.
"""

from bot.slack.delivery.sender import SlackSender
from bot.slack.delivery.worker import OutboxWorker, RetryLater, Sender
from bot.store.outbox import Recovered

# The names that were released first.
Courier = OutboxWorker
Later = RetryLater

__all__ = ["Courier", "Later", "OutboxWorker", "Recovered", "RetryLater", "Sender", "SlackSender"]
