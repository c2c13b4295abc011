"""The Python interface, which validates arguments and fills in defaults. Import from `pacnet`."""
