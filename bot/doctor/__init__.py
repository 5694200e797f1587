"""`stepwatch doctor`: checks the clusters, Slack and the store, and says how to mend what fails."""
