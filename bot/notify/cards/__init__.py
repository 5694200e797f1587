"""Turns stored records into the documents that Slack shows."""
