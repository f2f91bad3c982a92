"""Reading tables and images from files."""
