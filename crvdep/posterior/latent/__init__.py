"""What makes a model's groups independent. Every posterior is written against this."""
