"""Turn volumes into pictures without Qt: planes, figures and what a notebook shows."""
