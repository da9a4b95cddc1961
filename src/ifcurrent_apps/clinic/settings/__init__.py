"""The set-up pages and API: a tenant's clinics, and their providers, treatments and equipment."""
