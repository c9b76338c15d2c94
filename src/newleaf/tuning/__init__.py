"""Fine-tuning the encoder. Only `options` and `schedule` can be imported without PyTorch."""
