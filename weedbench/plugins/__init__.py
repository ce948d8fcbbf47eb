"""Find, describe and build components. Nothing here imports torch until a network is built."""
