"""Every path of the product beside its baseline, in one table."""
