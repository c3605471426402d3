"""Which window runs when, on which thread. Nothing here computes with tensors."""
