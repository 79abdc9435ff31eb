"""What the columns of a table are for, and how they become numbers."""
