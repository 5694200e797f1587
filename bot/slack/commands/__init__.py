"""What each verb answers. An answer is built from a `CommandContext`, which holds only what its readers may see."""
