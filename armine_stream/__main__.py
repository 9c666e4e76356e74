"""`python -m armine_stream` is the `armine-stream` command."""

from .cli import main

if __name__ == "__main__":
    main()
