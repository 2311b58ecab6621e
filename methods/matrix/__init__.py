"""The normalised matrix, which is never stored: exact row blocks, and their accelerator."""
