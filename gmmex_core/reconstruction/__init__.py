"""From filters back to pictures."""
