"""Methods that another program computes."""
