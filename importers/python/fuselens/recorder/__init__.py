"""Builds a Definition statement by statement. Every front end records through this package."""
