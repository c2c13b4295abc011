"""`python -m pacnet`."""

from pacnet.cli import main

main()
