"""Qt parts that know nothing of volumes."""
