"""`python -m deltarule`."""

from deltarule.cli import main

main()
