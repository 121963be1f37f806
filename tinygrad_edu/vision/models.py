"""There are no ready-made models. This is here for the programs that import it and never use it."""
