"""Records which version each tenant served, and when."""
