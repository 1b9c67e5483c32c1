"""`python -m gcops`."""

from gcops.cli import main

main()
