"""What each verb answers. Every answer is built from an `Asking`, which holds only what its audience may see."""
