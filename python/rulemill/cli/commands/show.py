"""`rulemill show`."""

from rulemill.cli.options import ModelFile


def show(model: ModelFile) -> None:
    """Print a saved model's rules."""
    from rulemill.batch.result import Fits, load_models
    from rulemill.cli.printing import print_groups

    loaded = load_models(model)
    if isinstance(loaded, Fits):
        print_groups(loaded)
    else:
        print(loaded)
