"""Finding a free time, taking it, and every later change that the desk makes."""
