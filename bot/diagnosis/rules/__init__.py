"""The rules that find causes, one module for each family."""
