"""The image and the chart on a cluster with a real kubelet. `make test-image` runs it."""
