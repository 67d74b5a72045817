"""A real control plane, a stand-in for its nodes, and the words in which the tests talk to a cluster."""
