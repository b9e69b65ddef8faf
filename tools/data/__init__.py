"""What the models were trained on."""
