"""The output of coding agents' CLIs, read into a record and into the work that spans are made of."""
