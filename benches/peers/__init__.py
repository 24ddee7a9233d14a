"""What scorebox is timed beside."""
