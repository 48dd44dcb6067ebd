"""The networks, losses and training loop behind the adversarial translators."""
