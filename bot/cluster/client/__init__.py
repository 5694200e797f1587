"""How a server is reached: the kubeconfig, credentials that rotate, and requests with timeouts."""
