"""The most that Tagwatch takes on. A reading is one tag in one row."""

MAX_REQUEST_READINGS = 2_500_000  # scored for one request, whether posted or read from the source
MAX_HELD_READINGS = 500_000_000  # in one training or one scored file, after resampling: 4 GB
