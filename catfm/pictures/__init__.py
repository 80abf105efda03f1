"""Reading the pictures, folders and tables that users have."""
