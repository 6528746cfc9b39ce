"""What every package needs: errors, progress, and reading and writing files safely."""
