"""The routes that every product has. Each module holds its pages and their JSON twins."""
