"""The HTTP API, live scoring, metrics and the web page. Nothing here loads torch."""
