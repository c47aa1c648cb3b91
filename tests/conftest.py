import signal

# A shell starts background jobs with Ctrl-C ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """Packed files hold the time of day, and every worker must see the same test names."""
    return argname if isinstance(val, bytes) else None
