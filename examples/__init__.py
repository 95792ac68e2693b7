"""Programs that the manual shows and the tests run."""
