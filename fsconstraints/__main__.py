"""`python -m fsconstraints`."""

from fsconstraints.cli import main

if __name__ == "__main__":
    main()
