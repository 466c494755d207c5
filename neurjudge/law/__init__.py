"""Charges, articles, term classes and the statute."""
