"""The Kubernetes objects that a Fleet needs, as pure functions."""
