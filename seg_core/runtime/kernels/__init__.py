"""The pixels before and after a network on a GPU."""
