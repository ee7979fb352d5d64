"""The controls of each operation. Its own widget and Compare modes both use them."""
