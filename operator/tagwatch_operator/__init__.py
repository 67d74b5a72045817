"""Everything in Tagwatch that knows Kubernetes."""
