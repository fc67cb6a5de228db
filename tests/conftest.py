"""What every test needs."""

import signal

# The background of a script ignores SIGINT, and so would the tests of Ctrl-C and their processes.
signal.signal(signal.SIGINT, signal.default_int_handler)
