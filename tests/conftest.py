import os

# The tests' matrices are small, and idle threads spin. This must precede NumPy's and torch's import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
