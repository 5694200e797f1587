"""Records each release, and which version each tenant served when."""
