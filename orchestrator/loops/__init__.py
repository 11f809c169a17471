"""Standing loops without their graph: the file, the signals, and where a cycle stands. Nothing here calls a model."""
