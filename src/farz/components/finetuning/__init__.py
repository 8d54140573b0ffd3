"""Fine-tuning an encoder. Nothing here is imported to predict."""
