"""Statistics of outcomes, and of how well predictions match them."""
