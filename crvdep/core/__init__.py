"""What every other part needs: `Estimate` and the errors, checks on arguments, progress, and the style."""
