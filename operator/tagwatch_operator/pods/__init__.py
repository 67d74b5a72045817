"""The trainer and the server, as they run in pods."""
