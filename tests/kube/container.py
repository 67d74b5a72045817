"""What a stand-in container's process does first."""

import os
import resource
import signal
import sys


def run(arguments, environment, log, file_size_limit, fresh):
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.environ.update(environment)
    if file_size_limit:  # the kernel then kills the process in the middle of a write
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    if fresh:
        os.execv(sys.executable, [sys.executable, "-m", "tagwatch_operator.main", *arguments])
    from tagwatch_operator.main import main

    sys.argv[1:] = arguments
    main()
