"""A stand-in for the scheduler, the kubelet and the container runtime.

It runs nothing. Each container follows the `Script` in its spec, and the node reports what a kubelet would. Statuses,
events and log answers follow those recorded from Kubernetes 1.34 with containerd; only the back-offs are shorter.
"""
