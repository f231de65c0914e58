"""A frame's way through a backend: on the CPU, on a GPU, and on to the next backend when one fails."""
