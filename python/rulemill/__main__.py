"""Run the command line as ``python -m rulemill``."""

from rulemill.cli import main

if __name__ == "__main__":
    main()
