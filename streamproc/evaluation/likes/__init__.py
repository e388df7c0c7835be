"""How well each model tells, at posting, which posts will be liked."""
