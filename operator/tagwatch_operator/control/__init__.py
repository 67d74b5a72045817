"""The operator process: it observes, asks `decisions`, and writes."""
