"""The words of the product, as values. Nothing here imports torch or does I/O."""
