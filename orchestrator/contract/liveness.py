"""Whether a process that was recorded is still there."""


def is_alive(pid: int, started: float) -> bool:
    """The start time tells the process from a later one with the same id."""
    import psutil  # Only a live run needs it.

    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
