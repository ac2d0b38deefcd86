"""Published transformers for images and text, loaded from their own files without PyTorch."""
