"""What the products share: database, accounts and the frame of their pages."""
