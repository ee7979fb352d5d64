"""What every package needs: array types, argument checks, sizes, threads and the wording of errors."""
