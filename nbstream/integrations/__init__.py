"""Other programs that nbstream works with."""
