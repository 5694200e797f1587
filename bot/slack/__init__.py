"""Commands in, Block Kit out, and delivery."""
