"""Recordings from every format, as channels that share one even time."""
