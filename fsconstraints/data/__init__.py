"""Tables: reading them, typing their columns, measuring and splitting them."""
