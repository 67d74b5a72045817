"""What to do next, as pure functions of the resources, what was observed and the time."""
